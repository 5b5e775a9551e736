package gate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/jws"
)

// Seal is a parsed seal. Nothing in it is believed before step 12.
type Seal struct {
	profile.Seal
	Text     string // as the agent sent it
	JWS      jws.Compact
	SealedAt time.Time
	places   map[string]int // of the artifacts, by id
}

// Hash names the result in a lineage.
func (s *Seal) Hash() string { return digest.Bytes([]byte(s.Text)) }

func parseSeal(text, typ string, maxDepth int) (_ *Seal, err error) {
	s := &Seal{Text: text}
	if s.JWS, err = jws.ParseCompact(text, maxDepth); err != nil {
		return nil, err
	}
	if err := checkHeader(s.JWS.Signature, typ); err != nil {
		return nil, fmt.Errorf("its header: %w", err)
	}
	if err := s.readClaims(maxDepth); err != nil {
		return nil, fmt.Errorf("its payload: %w", err)
	}
	if s.CreatedAt == "" {
		return nil, errors.New("it has no createdAt")
	}
	if s.SealedAt, err = check.ParseTime("createdAt", s.CreatedAt); err != nil {
		return nil, err
	}
	s.places = make(map[string]int, len(s.Artifacts))
	for i, artifact := range s.Artifacts {
		if s.places[artifact.ID] = i; len(s.places) <= i {
			return nil, fmt.Errorf("it lists the artifact %s twice", check.Quote(artifact.ID))
		}
	}
	return s, nil
}

func checkHeader(s jws.Signature, want string) error {
	for name := range s.Header {
		if name != "alg" && name != "kid" && name != "typ" {
			return fmt.Errorf("expected only alg, kid and typ, found %s", check.Quote(name))
		}
	}
	algs := []string{"ES256", "ES384", "EdDSA", "Ed25519", "PS256", "RS256"}
	switch typ := s.Member("typ"); {
	case !slices.Contains(algs, s.Alg):
		return fmt.Errorf("expected the alg ES256, ES384, EdDSA, Ed25519, PS256 or RS256, found %s", check.Quote(s.Alg))
	case typ != want:
		return fmt.Errorf("expected the typ %s, found %s", want, check.Quote(typ))
	case s.KeyID == "":
		return errors.New("it has no kid")
	}
	return nil
}

// readClaims leaves strictness and depth to jsonval, as for all that an agent sends.
func (s *Seal) readClaims(maxDepth int) error {
	r := claimReader{Reader: jsonval.NewReader(s.JWS.Payload, true, maxDepth)}
	r.texts.Grow(len(s.JWS.Payload))
	r.expect('{')
	for name := range r.Members {
		switch r.claim = r.Name().Of(s.JWS.Payload); string(name) {
		case "iss":
			s.Issuer = r.text()
		case "agent":
			s.Agent = r.text()
		case "tenant":
			s.Tenant = r.text()
		case "createdAt":
			s.CreatedAt = r.text()
		case "taskId":
			s.TaskID = r.text()
		case "contextId":
			s.ContextID = r.text()
		case "state":
			s.State = r.text()
		case "message":
			s.Message = r.text()
		case "requests":
			r.expect('[')
			s.Requests = slices.Grow(s.Requests, len(s.JWS.Payload)/digestBytes)
			for range r.Elements {
				s.Requests = append(s.Requests, r.text())
			}
		case "artifacts":
			r.expect('[')
			for range r.Elements {
				s.Artifacts = append(s.Artifacts, r.artifact())
			}
		default:
			r.Skip()
		}
	}
	return r.Close()
}

// digestBytes is what a digest takes in a list.
const digestBytes = len(`"",`) + 43

// claimReader takes null for an absent value, and refuses any other of the wrong type.
type claimReader struct {
	*jsonval.Reader
	claim []byte          // the name of the one being read, in quotes
	texts strings.Builder // one allocation for all strings, since a seal lists each of its task's requests
}

func (r *claimReader) expect(kind jsontext.Kind) {
	if found := r.Kind(); found != kind && found != 'n' {
		r.Fail(fmt.Errorf("expected %v in %s, found %v", kind, cmp.Or(string(r.claim), "it"), found))
	}
}

func (r *claimReader) text() string {
	r.expect('"')
	start := r.texts.Len()
	r.texts.Write(r.Bytes())
	return r.texts.String()[start:]
}

func (r *claimReader) artifact() (a profile.SealedArtifact) {
	r.expect('{')
	for name := range r.Members {
		switch string(name) {
		case "id":
			a.ID = r.text()
		case "digest":
			a.Digest = r.text()
		default:
			r.Skip()
		}
	}
	return a
}
