package pki

import (
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"io"
)

// The object identifiers of RFC 4055.
const (
	oidPSS    = "1.2.840.113549.1.1.10"
	oidSHA256 = "2.16.840.1.101.3.4.2.1"
)

// CertifiesPSSKey reports whether a certificate's key is of the type RSASSA-PSS,
// which crypto/x509 leaves unread.
func CertifiesPSSKey(cert *x509.Certificate) bool {
	var info struct{ Algorithm pkix.AlgorithmIdentifier }
	_, err := asn1.Unmarshal(cert.RawSubjectPublicKeyInfo, &info)
	return err == nil && info.Algorithm.Algorithm.String() == oidPSS
}

// parsePKCS8 also reads a key of the type RSASSA-PSS, which crypto/x509 refuses.
func parsePKCS8(der []byte) (any, error) {
	var info struct {
		Version   int
		Algorithm pkix.AlgorithmIdentifier
		Key       []byte
	}
	if _, err := asn1.Unmarshal(der, &info); err != nil || info.Algorithm.Algorithm.String() != oidPSS {
		return x509.ParsePKCS8PrivateKey(der)
	}
	if limits := info.Algorithm.Parameters.FullBytes; len(limits) > 0 && !allowsPS256(limits) {
		return nil, errors.New("the RSA-PSS key's parameters rule out PS256: " +
			"make one for SHA-256, with MGF1 over SHA-256 and a salt of 32 bytes")
	}
	key, err := x509.ParsePKCS1PrivateKey(info.Key)
	return pssKey{key}, err
}

// allowsPS256 reads RSASSA-PSS-params, where an absent hash is SHA-1, and the
// salt's length is the least allowed.
func allowsPS256(der []byte) bool {
	var limits struct {
		Hash pkix.AlgorithmIdentifier `asn1:"explicit,tag:0"`
		Mask struct {
			Function asn1.ObjectIdentifier
			Hash     pkix.AlgorithmIdentifier
		} `asn1:"explicit,tag:1"`
		Salt int `asn1:"optional,explicit,tag:2"`
	}
	_, err := asn1.Unmarshal(der, &limits)
	return err == nil && limits.Salt <= crypto.SHA256.Size() &&
		limits.Hash.Algorithm.String() == oidSHA256 && limits.Mask.Hash.Algorithm.String() == oidSHA256
}

// pssKey is an RSA key whose owner allows it no other padding.
type pssKey struct{ crypto.Signer }

func (k pssKey) Sign(random io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	if _, ok := options.(*rsa.PSSOptions); !ok {
		return nil, errors.New("the key is of the type RSA-PSS, and signs with no other padding")
	}
	return k.Signer.Sign(random, digest, options)
}
