// Package pkitest mints what only this module's tests need: intermediates, TLS
// identities, revocation lists and leaves with no authority. It imports only pki.
package pkitest

import (
	"crypto/rand"
	"crypto/x509"
	"math/big"
	"net"
	"time"

	"github.com/a2agate/a2agate/internal/pki"
)

// SelfSigned mints a delegation leaf that no authority vouches for.
func SelfSigned(spec pki.Spec) (*pki.Identity, error) {
	var nobody *pki.Identity
	leaf, err := nobody.Leaf(spec)
	if err != nil {
		return nil, err
	}
	leaf.Chain = []*x509.Certificate{leaf.Cert}
	return leaf, nil
}

// Intermediate mints an authority under id. Gate step 8 asks for digitalSignature on it.
func Intermediate(id *pki.Identity, spec pki.Spec) (*pki.Identity, error) {
	const usage = x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign | x509.KeyUsageCRLSign
	return pki.Mint(id, spec, &x509.Certificate{IsCA: true, KeyUsage: usage})
}

// TLS mints a server and client identity under id. Hosts are DNS names or IP
// addresses; with none, it is for the loopback names.
func TLS(id *pki.Identity, spec pki.Spec, hosts ...string) (*pki.Identity, error) {
	if len(hosts) == 0 {
		hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	template := &x509.Certificate{
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return pki.Mint(id, spec, template)
}

// Pool returns a pool that holds only id's certificate.
func Pool(id *pki.Identity) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(id.Cert)
	return pool
}

// CRL returns id's revocation list, in DER, current from one time until the
// next and naming the certificates given.
func CRL(id *pki.Identity, thisUpdate, nextUpdate time.Time, revoked ...*x509.Certificate) ([]byte, error) {
	list := &x509.RevocationList{Number: big.NewInt(thisUpdate.Unix()), ThisUpdate: thisUpdate, NextUpdate: nextUpdate}
	for _, cert := range revoked {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: cert.SerialNumber, RevocationTime: thisUpdate})
	}
	return x509.CreateRevocationList(rand.Reader, list, id.Cert, id.Key)
}
