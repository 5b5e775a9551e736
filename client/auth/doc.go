// Package auth makes the credentials that client.WithCredentials takes: bearer
// tokens, passwords, API keys, OAuth 2, client certificates and request signers.
//
// A credential on its own is always sent, on the card's fetch too, whatever the
// card declares. [All] sends several, and [Schemes] those that the card asks for.
//
// The client decides which origins see a credential. This package decides where
// in a request it goes, and which token endpoint may see a client secret: one that
// the caller or the policy names, never the card alone. Printing or logging a
// credential shows only its kind.
//
// It imports client, the internal packages and golang.org/x/oauth2.
package auth
