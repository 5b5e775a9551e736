package keydir

import (
	"cmp"
	"crypto"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust/sign"
)

// Options describe a new key.
type Options struct {
	// Issuer is the DNS name that seals are made in. It need not be the agent's
	// host. It defaults to that of the folder's newest seal key.
	Issuer string
	// Algorithm is ES256, ES384, EdDSA or RS256. It defaults to that of the
	// folder's newest seal key, or ES256.
	Algorithm string
	// Lifetime is how long a seal key's certificate lasts. The default is a year.
	Lifetime time.Duration
}

// Rotation says when a seal key takes over from the last.
type Rotation struct {
	// After delays the new key's first seal, so that every replica's card can
	// declare it by then.
	After time.Duration
	// Keep is how long the old key then stays in the card. Zero drops it, and its
	// seals no longer verify.
	Keep time.Duration
	// RootKey is the path of the root's key, where that isn't in the folder.
	RootKey string
}

// File is a file that was written.
type File struct {
	Path    string `json:"path"`
	Private bool   `json:"private"`
	Purpose string `json:"purpose"`

	content []byte
	replace bool
}

// DefaultLifetime is the default of Options.Lifetime.
const DefaultLifetime = 365 * 24 * time.Hour

const (
	rootYears = 10
	// backdate lets a machine whose clock is behind use a new key at once.
	backdate = 5 * time.Minute
)

// Init makes a root, a seal key under it, and a card key, in a folder that has
// none.
func Init(dir string, options Options) ([]File, error) {
	p, err := begin(dir, options)
	if err != nil {
		return nil, err
	}
	if p.next("seal") > 1 || p.next("card") > 1 {
		return nil, fmt.Errorf("%q already holds keys, which are never overwritten: use \"a2agate keys rotate\", or another folder", dir)
	}
	start := time.Now().Add(-backdate)
	end := start.AddDate(rootYears, 0, 0)
	root, err := pki.NewRoot(pki.Spec{Name: p.Issuer + " root", KeyType: p.keyType(), NotBefore: start, NotAfter: end})
	if err != nil {
		return nil, err
	}
	p.private(filepath.Join(dir, "root.key"), root.Key, "issues seal keys: keep it off the server")
	p.public(filepath.Join(dir, "root.pem"), pki.CertificatePEM(root.Cert), "give it to clients, as their policy's roots")
	p.cardKey()
	p.fail(p.sealKey(root, start))
	return p.write()
}

// Rotate adds a seal key under the folder's own root, and retires the last.
func Rotate(dir string, options Options, rotation Rotation) ([]File, error) {
	if rotation.After < 0 || rotation.Keep < 0 {
		return nil, errors.New("expected durations of zero or more")
	}
	if _, err := Load(dir); err != nil {
		return nil, err
	}
	p, err := begin(dir, options)
	if err != nil {
		return nil, err
	}
	root, err := p.root(cmp.Or(rotation.RootKey, filepath.Join(dir, "root.key")))
	if err != nil {
		return nil, err
	}
	start := time.Now().Add(rotation.After)
	until := start.Add(rotation.Keep).UTC().Format(time.RFC3339)
	if rotation.After == 0 {
		start = start.Add(-backdate)
	}
	p.fail(p.sealKey(root, start))
	last := p.path("seal", slices.Max(p.numbers("seal", "pem")), "until")
	p.replace(last, []byte(until+"\n"), "the old key leaves the card at "+until)
	return p.write()
}

// RotateCard adds a second card key. Both sign the card until the first one's
// file is removed.
func RotateCard(dir string, options Options) ([]File, error) {
	if _, err := Load(dir); err != nil {
		return nil, err
	}
	p, err := begin(dir, options)
	if err != nil {
		return nil, err
	}
	if held := p.numbers("card", "key"); len(held) > 1 {
		return nil, fmt.Errorf("two card keys are in use: remove %q first, once no client pins it alone", p.path("card", held[0], "key"))
	}
	p.cardKey()
	return p.write()
}

// Request adds a seal key, with a request for an outside authority to certify
// it, and a card key if there is none. The key is unused until its chain is saved.
func Request(dir string, options Options) ([]File, error) {
	p, err := begin(dir, options)
	if err != nil {
		return nil, err
	}
	if p.next("card") == 1 {
		p.cardKey()
	}
	key, err := pki.NewKey(p.keyType())
	if err != nil {
		return nil, err
	}
	request, err := pki.CSR(key, p.Issuer)
	if err != nil {
		return nil, err
	}
	n := p.next("seal")
	p.private(p.path("seal", n, "key"), key, "seals results as "+p.Issuer)
	p.public(p.path("seal", n, "csr"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request}),
		fmt.Sprintf("send it to the authority, and save its chain, leaf first, as seal-%d.pem", n))
	return p.write()
}

// plan collects files, so that nothing is written until all of them are made.
type plan struct {
	*folder
	Options
	files []File
	err   error
}

func begin(dir string, options Options) (*plan, error) {
	p := &plan{folder: &folder{dir: dir}, Options: options}
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		if p.folder, err = open(dir); err != nil {
			return nil, err
		}
	}
	if chains := p.numbers("seal", "pem"); len(chains) > 0 {
		chain, err := ReadCertificates(p.path("seal", slices.Max(chains), "pem"))
		if err != nil {
			return nil, err
		}
		keyType, _ := pki.TypeOf(chain[0].PublicKey) // an unusable key leaves the default
		p.Algorithm = cmp.Or(p.Algorithm, string(keyType))
		p.Issuer = cmp.Or(append([]string{p.Issuer}, chain[0].DNSNames...)...)
	}
	p.Issuer, p.Lifetime = strings.ToLower(p.Issuer), cmp.Or(p.Lifetime, DefaultLifetime)
	dnsName := regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)*[a-z]([a-z0-9-]{0,61}[a-z0-9])?$`)
	switch {
	case len(p.Issuer) > 253 || !dnsName.MatchString(p.Issuer):
		return nil, fmt.Errorf("expected an issuer that is a DNS name, such as signing.example.com, found %.80q", p.Issuer)
	case p.Lifetime <= backdate:
		return nil, fmt.Errorf("expected a lifetime of more than %s, found %s", backdate, p.Lifetime)
	}
	return p, nil
}

// fail keeps the first error, for write to return.
func (p *plan) fail(err error) { p.err = cmp.Or(p.err, err) }

func (p *plan) keyType() pki.KeyType { return pki.KeyType(p.Algorithm) }

func (p *plan) root(keyPath string) (*pki.Identity, error) {
	certs, err := ReadCertificates(filepath.Join(p.dir, "root.pem"))
	if err != nil {
		return nil, fmt.Errorf("%w: for a key from an outside authority, use \"a2agate keys csr\"", err)
	}
	key, err := read(keyPath, pki.ParseKey)
	if err != nil {
		return nil, fmt.Errorf("%w: name the root's key with --root-key, or use \"a2agate keys csr\"", err)
	}
	if !pki.Certifies(certs[0], key) {
		return nil, fmt.Errorf("%q is not the key of this folder's root.pem", keyPath)
	}
	return &pki.Identity{Key: key, Cert: certs[0]}, nil
}

func (p *plan) sealKey(root *pki.Identity, start time.Time) error {
	end := start.Add(p.Lifetime)
	if end.After(root.Cert.NotAfter) {
		return fmt.Errorf("the key would outlast its root, which ends on %s: ask for a shorter lifetime",
			root.Cert.NotAfter.Format(time.DateOnly))
	}
	leaf, err := root.Leaf(pki.Spec{Name: p.Issuer, KeyType: p.keyType(), NotBefore: start, NotAfter: end})
	throwaway, keyErr := pki.NewKey(pki.ES256)
	if err = cmp.Or(err, keyErr); err != nil {
		return err
	}
	// The key goes through the gate, since the root may be the user's own, with constraints.
	keys := sign.Keys{Card: []crypto.Signer{throwaway}, Seal: []sign.SealKey{{Signer: leaf.Key, Chain: leaf.Chain}}}
	firstUse := slices.MaxFunc([]time.Time{time.Now(), leaf.Cert.NotBefore}, time.Time.Compare)
	if err := keys.Check(firstUse, root.Cert); err != nil {
		return fmt.Errorf("the new key, under this folder's root.pem: %w", err)
	}
	n := p.next("seal")
	p.private(p.path("seal", n, "key"), leaf.Key, "seals results as "+p.Issuer)
	p.public(p.path("seal", n, "pem"), pki.CertificatePEM(leaf.Chain...), "its certificate, valid until "+end.UTC().Format(time.DateOnly))
	return nil
}

func (p *plan) cardKey() {
	held, loadErr := p.cardKeys()
	key, err := pki.NewKey(p.keyType())
	if p.fail(cmp.Or(loadErr, err)); p.err != nil {
		return
	}
	jwks, err := sign.Keys{Card: append(held.Card, key)}.JWKS()
	p.fail(err)
	p.private(p.path("card", p.next("card"), "key"), key, "signs the card")
	p.replace(filepath.Join(p.dir, "jwks.json"), jwks, "give it to clients that pin cardKeys")
}

func (p *plan) private(path string, key crypto.Signer, purpose string) {
	content, err := pki.KeyPEM(key)
	p.fail(err)
	p.files = append(p.files, File{Path: path, Private: true, Purpose: purpose, content: content})
}

func (p *plan) public(path string, content []byte, purpose string) {
	p.files = append(p.files, File{Path: path, Purpose: purpose, content: content})
}

func (p *plan) replace(path string, content []byte, purpose string) {
	p.files = append(p.files, File{Path: path, Purpose: purpose, content: content, replace: true})
}

func (p *plan) write() ([]File, error) {
	if p.err != nil {
		return nil, p.err
	}
	for _, file := range p.files {
		if !file.replace && slices.Contains(p.names, filepath.Base(file.Path)) {
			return nil, fmt.Errorf("%q exists, and is never overwritten: move it, or use another folder", file.Path)
		}
	}
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return nil, err
	}
	for i, file := range p.files {
		if err := file.write(); err != nil {
			return nil, err
		}
		p.files[i].content = nil
	}
	return p.files, nil
}

func (f File) write() error {
	flags, mode := os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(0o644)
	if f.replace {
		flags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	}
	if f.Private {
		mode = 0o600
	}
	file, err := os.OpenFile(f.Path, flags, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(f.content)
	return errors.Join(err, file.Sync(), file.Close())
}
