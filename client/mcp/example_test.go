package mcp_test

import (
	"context"
	"log"
	"os"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/mcp"
	"github.com/a2agate/a2agate/trust"
)

func Example() {
	policy, err := trust.LoadPolicy("trust.yaml")
	if err != nil {
		log.Fatal(err)
	}
	c, err := client.New(policy)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	tools, err := mcp.New(c, policy, mcp.Config{Dir: "state/mcp"})
	if err == nil {
		err = tools.Serve(context.Background(), os.Stdin, os.Stdout)
	}
	if err != nil {
		log.Print(err)
	}
}
