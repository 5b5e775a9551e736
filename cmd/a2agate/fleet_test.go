package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/rogpeppe/go-internal/testscript"
)

// tokens starts a token endpoint at $TOKENS, which gives "s3cret" to one client.
func (*stage) tokens(ts *testscript.TestScript, _ []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, secret, _ := r.BasicAuth()
		if id != "orchestrator" || secret != "client-pass" || r.FormValue("scope") != "read write" || r.FormValue("audience") != "agents" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error":"invalid_client"}`)
			return
		}
		fmt.Fprint(w, `{"access_token":"s3cret","token_type":"Bearer"}`)
	}))
	ts.Defer(server.Close)
	ts.Setenv("TOKENS", server.URL)
}
