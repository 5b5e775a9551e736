package trust

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/profile"
)

// seal is a parsed seal. Nothing in it is believed before step 12.
type seal struct {
	profile.Seal
	compact   string
	alg, kid  string
	createdAt time.Time
	listed    map[string]int // each artifact's place, by id
	input     []byte         // what was signed
	signature []byte
}

func parseSeal(compact string, maxDepth int) (*seal, error) {
	header, rest, _ := strings.Cut(compact, ".")
	payload, signature, ok := strings.Cut(rest, ".")
	if !ok {
		return nil, errors.New("expected a compact JWS, with three parts")
	}
	s := &seal{compact: compact, input: []byte(compact[:len(header)+1+len(payload)])}
	if err := readSegment(header, maxDepth, s.readHeader); err != nil {
		return nil, fmt.Errorf("its header: %w", err)
	}
	if err := readSegment(payload, maxDepth, s.readClaims); err != nil {
		return nil, fmt.Errorf("its payload: %w", err)
	}
	var err error
	if s.signature, err = decodeSegment(signature); err != nil {
		return nil, fmt.Errorf("its signature: %w", err)
	}
	if s.CreatedAt == "" {
		return nil, errors.New("it has no createdAt")
	}
	if s.createdAt, err = parseTime("createdAt", s.CreatedAt); err != nil {
		return nil, err
	}
	s.listed = make(map[string]int, len(s.Artifacts))
	for i, artifact := range s.Artifacts {
		if s.listed[artifact.ID] = i; len(s.listed) <= i {
			return nil, fmt.Errorf("it lists the artifact %s twice", quote(artifact.ID))
		}
	}
	return s, nil
}

func readSegment(segment string, maxDepth int, read func(*jsonval.Reader)) error {
	decoded, err := decodeSegment(segment)
	if err != nil {
		return err
	}
	r := jsonval.NewReader(decoded, true, maxDepth)
	read(expect(r, '{'))
	return r.Close()
}

// expect fails r unless its next value is of one kind, or null.
func expect(r *jsonval.Reader, kind jsontext.Kind) *jsonval.Reader {
	if found := r.Kind(); found != kind && found != 'n' {
		r.Fail(fmt.Errorf("expected %v after byte %d, found %v", kind, r.Offset(), found))
	}
	return r
}

func (s *seal) readHeader(r *jsonval.Reader) {
	var typ string
	for name := range r.Members {
		switch string(name) {
		case "alg":
			s.alg = expect(r, '"').Label()
		case "kid":
			s.kid = expect(r, '"').Label()
		case "typ":
			typ = expect(r, '"').Label()
		default:
			r.Fail(fmt.Errorf("expected only alg, kid and typ, found %s", quote(string(name))))
		}
	}
	switch s.alg {
	case "ES256", "ES384", "EdDSA", "Ed25519", "PS256", "RS256":
	default:
		r.Fail(fmt.Errorf("expected the alg ES256, ES384, EdDSA, Ed25519, PS256 or RS256, found %s", quote(s.alg)))
	}
	if typ != profile.SealType {
		r.Fail(fmt.Errorf("expected the typ %s, found %s", profile.SealType, quote(typ)))
	}
	if s.kid == "" {
		r.Fail(errors.New("it has no kid"))
	}
}

func (s *seal) readClaims(r *jsonval.Reader) {
	for name := range r.Members {
		switch string(name) {
		case "iss":
			s.Issuer = expect(r, '"').Label()
		case "agent":
			s.Agent = expect(r, '"').Label()
		case "tenant":
			s.Tenant = expect(r, '"').Label()
		case "createdAt":
			s.CreatedAt = expect(r, '"').Text()
		case "taskId":
			s.TaskID = expect(r, '"').Text()
		case "contextId":
			s.ContextID = expect(r, '"').Text()
		case "message":
			s.Message = expect(r, '"').Text()
		case "requests":
			for range expect(r, '[').Elements {
				s.Requests = append(s.Requests, expect(r, '"').Text())
			}
		case "artifacts":
			for range expect(r, '[').Elements {
				s.Artifacts = append(s.Artifacts, readSealedArtifact(r))
			}
		default:
			r.Skip()
		}
	}
}

func readSealedArtifact(r *jsonval.Reader) (artifact profile.SealedArtifact) {
	for name := range expect(r, '{').Members {
		switch string(name) {
		case "id":
			artifact.ID = expect(r, '"').Text()
		case "digest":
			artifact.Digest = expect(r, '"').Text()
		default:
			r.Skip()
		}
	}
	return artifact
}
