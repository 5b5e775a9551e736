package keydir

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust/sign"
)

// DefaultKeep is how long a seal key stays in the card after the next one
// begins, unless its .until file says otherwise.
const DefaultKeep = 30 * 24 * time.Hour

const maxFileBytes = 1 << 20

// Load reads a folder's card and seal keys. It never reads the root's key.
func Load(dir string) (sign.Keys, error) {
	f, err := open(dir)
	if err != nil {
		return sign.Keys{}, err
	}
	keys, err := f.cardKeys()
	if err != nil {
		return sign.Keys{}, err
	}
	chains := f.numbers("seal", "pem")
	if len(keys.Card) == 0 || len(chains) == 0 {
		return sign.Keys{}, fmt.Errorf(`expected card-N.key and seal-N.pem in %q: run "a2agate keys init", `+
			"or save the authority's answer to seal-N.csr as seal-N.pem", dir)
	}
	keys.Seal = make([]sign.SealKey, len(chains))
	var lapse time.Time
	for i, n := range slices.Backward(chains) {
		if keys.Seal[i], err = f.sealKey(n, lapse); err != nil {
			return sign.Keys{}, err
		}
		lapse = keys.Seal[i].Chain[0].NotBefore.Add(DefaultKeep)
	}
	return keys, nil
}

// ReadCertificates reads a PEM file of one or more certificates.
func ReadCertificates(path string) ([]*x509.Certificate, error) {
	return read(path, pki.ParseCertificates)
}

// ReadTLS is tls.LoadX509KeyPair with this package's tolerance and errors: it
// reads files with a byte order mark, and names the file at fault.
func ReadTLS(chainPath, keyPath string) (tls.Certificate, error) {
	chain, err := ReadCertificates(chainPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := read(keyPath, pki.ParseKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	if !pki.Certifies(chain[0], key) {
		return tls.Certificate{}, fmt.Errorf("the first certificate in %q is not for the key in %q", chainPath, keyPath)
	}
	return (&pki.Identity{Key: key, Cert: chain[0], Chain: chain}).TLSCertificate(), nil
}

// folder is a listing of a key folder.
type folder struct {
	dir   string
	names []string
}

func open(dir string) (*folder, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no key folder %q: make it with \"a2agate keys init\"", dir)
	}
	f := &folder{dir: dir}
	for _, entry := range entries {
		f.names = append(f.names, entry.Name())
	}
	return f, err
}

func (f *folder) path(kind string, n int, extension string) string {
	return filepath.Join(f.dir, fmt.Sprintf("%s-%d.%s", kind, n, extension))
}

// numbers returns each N of the files kind-N.extension, lowest first.
func (f *folder) numbers(kind, extension string) []int {
	var numbers []int
	for _, name := range f.names {
		n, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, kind+"-"), "."+extension))
		if n > 0 && name == filepath.Base(f.path(kind, n, extension)) {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// next returns a number that no key or chain of this kind has.
func (f *folder) next(kind string) int {
	return slices.Max(slices.Concat([]int{0}, f.numbers(kind, "key"), f.numbers(kind, "pem"))) + 1
}

func (f *folder) cardKeys() (keys sign.Keys, _ error) {
	for _, n := range f.numbers("card", "key") {
		key, err := read(f.path("card", n, "key"), pki.ParseKey)
		if err != nil {
			return sign.Keys{}, err
		}
		keys.Card = append(keys.Card, key)
	}
	return keys, nil
}

// sealKey reads a key whose successor makes it lapse at the time given, which
// is zero for the newest.
func (f *folder) sealKey(n int, lapse time.Time) (key sign.SealKey, err error) {
	if key.Chain, err = ReadCertificates(f.path("seal", n, "pem")); err != nil {
		return key, err
	}
	// A retired key needs only its certificate.
	if key.Signer, err = read(f.path("seal", n, "key"), pki.ParseKey); err != nil && (lapse.IsZero() || !errors.Is(err, fs.ErrNotExist)) {
		return key, err
	}
	until, err := read(f.path("seal", n, "until"), parseTime)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	key.Until = cmp.Or(until, lapse)
	return key, nil
}

func parseTime(file []byte) (time.Time, error) {
	text := bytes.Trim(file, "\ufeff \t\r\n")
	t, err := time.Parse(time.RFC3339, string(text))
	if err != nil {
		return t, fmt.Errorf("expected a time like 2027-01-31T00:00:00Z, found %.40q", text)
	}
	return t, nil
}

func read[T any](path string, parse func([]byte) (T, error)) (v T, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return v, err
	}
	defer file.Close()
	content, err := limit.ReadAll(file, maxFileBytes, "a key file's size")
	if err == nil {
		v, err = parse(content)
	}
	if err != nil {
		return v, fmt.Errorf("%q: %w", path, err)
	}
	return v, nil
}
