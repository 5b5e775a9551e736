package pki

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
)

// CertificatePEM encodes certificates, in the order given.
func CertificatePEM(certs ...*x509.Certificate) []byte {
	var encoded []byte
	for _, cert := range certs {
		encoded = append(encoded, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return encoded
}

// KeyPEM encodes a private key as PKCS #8.
func KeyPEM(key crypto.Signer) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}

// ParseCertificates reads every certificate of a PEM file, and wants at least one.
func ParseCertificates(file []byte) ([]*x509.Certificate, error) {
	certs, err := ParseBlocks(file, "CERTIFICATE", "certificate", x509.ParseCertificate)
	if err == nil && len(certs) == 0 {
		err = errors.New(`expected PEM with a "BEGIN CERTIFICATE" line, and found none`)
	}
	return certs, err
}

// ParseBlocks reads every block of one type in a PEM file. Errors call a block
// by the noun.
func ParseBlocks[T any](file []byte, blockType, noun string, parse func(der []byte) (T, error)) ([]T, error) {
	var parsed []T
	for _, block := range blocks(file) {
		if block.Type != blockType {
			continue
		}
		v, err := parse(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s %d: %w", noun, len(parsed)+1, err)
		}
		parsed = append(parsed, v)
	}
	// pem.Decode passes over a damaged block in silence.
	if begun := bytes.Count(file, []byte("-----BEGIN "+blockType+"-----")); begun > len(parsed) {
		return nil, fmt.Errorf("%d of its %d %ss are cut short, indented or not base64: copy the file again", begun-len(parsed), begun, noun)
	}
	return parsed, nil
}

// ParseKey reads the first private key of a PEM file: PKCS #8, SEC 1 or PKCS #1.
func ParseKey(file []byte) (crypto.Signer, error) {
	for _, block := range blocks(file) {
		var key any
		var err error
		switch {
		case block.Type == "ENCRYPTED PRIVATE KEY" || strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED"):
			return nil, errors.New(`the private key is encrypted: decrypt it with "openssl pkey"`)
		case block.Type == "PRIVATE KEY":
			key, err = parsePKCS8(block.Bytes)
		case block.Type == "EC PRIVATE KEY":
			key, err = x509.ParseECPrivateKey(block.Bytes)
		case block.Type == "RSA PRIVATE KEY":
			key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
		default:
			continue
		}
		if err != nil {
			return nil, err
		}
		signer, ok := key.(crypto.Signer)
		if !ok {
			return nil, fmt.Errorf("the key is a %T, which can't sign: use ECDSA, Ed25519 or RSA", key)
		}
		return signer, nil
	}
	return nil, errors.New(`expected PEM with a whole "BEGIN PRIVATE KEY" block, and found none`)
}

func blocks(file []byte) (all []*pem.Block) {
	// A byte order mark hides the line that it begins, and joined files have several.
	// pem.Decode doesn't know a lone CR as a line end.
	if bytes.ContainsRune(file, '\ufeff') || bytes.ContainsRune(file, '\r') {
		file = []byte(strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(string(file)))
	}
	for block, rest := pem.Decode(file); block != nil; block, rest = pem.Decode(rest) {
		all = append(all, block)
	}
	return all
}
