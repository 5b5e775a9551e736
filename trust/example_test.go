package trust_test

import (
	"fmt"
	"log"
	"os"

	"github.com/a2agate/a2agate/trust"
)

func ExampleNewPolicy() {
	_, err := trust.NewPolicy(
		trust.Entry{URL: "https://hub.example/agents/77", Verify: trust.VerifyCard},
		trust.Entry{URL: "http://hub.example/agents/78", Verify: trust.VerifyCard},
	)
	fmt.Println(err)
	// Output: policy entry 2: url: http://hub.example is not encrypted: use https, or set allowPlaintext
}

func ExampleVerifyReceipt() {
	policy, err := trust.LoadPolicy("testdata/policy-v1/trust.yaml")
	if err != nil {
		log.Fatal(err)
	}
	receipt, err := os.ReadFile("testdata/receipt-v1.json")
	if err != nil {
		log.Fatal(err)
	}
	proof, err := trust.VerifyReceipt(policy, receipt, yearsLater())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(proof.Issuer, proof.TaskID, proof.Artifacts[0].Name)
	// Output: vendor-b-signing.example t-1 Report
}
