package auth

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/a2agate/a2agate/client"
)

// Bearer sends a token in the Authorization header. White space around it, such
// as a file's last line break, is dropped.
func Bearer(token string) client.Credentials {
	if token = strings.TrimSpace(token); token == "" {
		return broken("Bearer", errors.New("the bearer token is empty"))
	}
	return authorization("Bearer", token)
}

// Basic sends a user name and password by HTTP basic authentication.
func Basic(user, password string) client.Credentials {
	if strings.Contains(user, ":") {
		return broken("Basic", errors.New("basic authentication can't carry a user name with a colon"))
	}
	return authorization("Basic", base64.StdEncoding.EncodeToString([]byte(user+":"+password)), password)
}

func authorization(scheme, value string, alsoSecret ...string) *credential {
	return &credential{kind: scheme, authorizes: true, apply: func(to call, _ need) ([]string, error) {
		to.req.Header.Set("Authorization", scheme+" "+value)
		return append([]string{value}, alsoSecret...), nil
	}}
}

// MutualTLS presents a client certificate, such as one from tls.LoadX509KeyPair.
// Make it once: connections are shared only among users of the same value.
func MutualTLS(certificate tls.Certificate) client.Credentials {
	if len(certificate.Certificate) == 0 || certificate.PrivateKey == nil {
		return broken("MutualTLS", errors.New("mutual TLS needs a certificate and its private key"))
	}
	overTLS := func(to call, _ need) error {
		if to.req.URL.Scheme != "https" {
			return errors.New("a client certificate needs TLS, and the agent is called without")
		}
		return nil
	}
	addNothing := func(call, need) ([]string, error) { return nil, nil }
	return &credential{kind: "MutualTLS", certificate: &certificate, meets: overTLS, apply: addNothing}
}
