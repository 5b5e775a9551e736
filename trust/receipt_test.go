package trust_test

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/trust/receipt"
	"github.com/a2agate/a2agate/trust"
)

var recorder = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// yearsLater is long after every certificate and card has expired.
func yearsLater() trust.VerifyOptions {
	return trust.VerifyOptions{Now: func() time.Time { return start.AddDate(5, 0, 0) }}
}

func (v *vendor) receipt(d *delivery, options trust.ReceiptOptions) []byte {
	return must(must(v.judge(d)).Receipt(options))
}

func TestReceiptsOfVersion1StayTheSameAndVerify(t *testing.T) {
	v := vectors(t, "gate")[0]
	result := must(v.judge(v.site(t)))
	policy := must(trust.LoadPolicy("testdata/policy-v1/trust.yaml"))
	for name, options := range map[string]trust.ReceiptOptions{"receipt-v1.json": {Countersigner: recorder},
		"receipt-v1-digests.json": {DigestsOnly: true}} {
		wantGolden(t, name, must(result.Receipt(options)))
		proof := must(trust.VerifyReceipt(policy, must(os.ReadFile("testdata/"+name)), yearsLater()))
		if proof.SealHash != result.Evidence().SealHash || proof.TaskID != "t-1" || !proof.CardProved ||
			proof.HasContent == options.DigestsOnly || len(proof.ArtifactDigests) != 2 {
			t.Errorf("%s proves %+v", name, proof)
		}
		if !options.DigestsOnly && !bytes.Equal(encode(proof.Artifacts), encode(result.Artifacts())) {
			t.Errorf("%s holds %s", name, encode(proof.Artifacts))
		}
	}
}

func TestAReceiptWithAnyOneSignedByteChangedIsRefused(t *testing.T) {
	v := newVendor(t)
	v.delegate(must(v.root.Leaf(spec(issuer, nil))))
	v.publish()
	d := v.deliver("t-1", "Sulfide cells lead.")
	plain, countersigned := v.receipt(d, trust.ReceiptOptions{}), v.receipt(d, trust.ReceiptOptions{Countersigner: recorder})
	pinned := v.policy()
	v.entry.CardKeys = nil
	for _, c := range []struct {
		name     string
		policy   *trust.Policy
		receipt  []byte
		from, to string // the signed bytes
	}{
		{"the card", pinned, plain, `"card":`, `"cardKey":`},
		{"the card, without a pin", v.policy(), plain, `"card":`, `"cardKey":`},
		{"the seal, requests and result", pinned, plain, `"seal":`, "\n"},
		{"all that is countersigned", pinned, countersigned, "{", "\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			must(trust.VerifyReceipt(c.policy, c.receipt, yearsLater()))
			for i := bytes.Index(c.receipt, []byte(c.from)); i < bytes.Index(c.receipt, []byte(c.to)); i++ {
				changed := bytes.Clone(c.receipt)
				changed[i] ^= 1
				_, err := trust.VerifyReceipt(c.policy, changed, yearsLater())
				if refusal, typed := errors.AsType[*trust.Error](err); !typed || !refusal.Code.Refusal() {
					t.Errorf("with the last byte of %s changed: %v", changed[max(0, i-30):i+1], err)
				}
			}
		})
	}
}

func TestAReceiptIsTrustedOnlyAsFarAsTheVerifiersPolicySays(t *testing.T) {
	type audit struct {
		*vendor
		receipt []byte
		options trust.VerifyOptions
	}
	replace := func(old, with string) func(*audit) {
		return func(a *audit) { a.receipt = bytes.Replace(a.receipt, []byte(old), []byte(with), 1) }
	}
	for _, c := range []struct {
		name   string
		want   trust.Code
		change func(*audit)
	}{
		{"laid out anew and saved on Windows", ok, func(a *audit) {
			a.receipt = utf16File(strings.ReplaceAll(string(must(json.MarshalIndent(decode(a.receipt), "", "  "))), "\n", "\r\n"))
		}},
		{"another agent's policy", trust.AgentUnknown, func(a *audit) { a.entry.URL = "https://other.example" }},
		{"an entry without seals", trust.AssuranceTooLow, func(a *audit) { a.entry.Verify = trust.VerifyCard }},
		{"another card key", trust.CardSignatureInvalid, func(a *audit) { a.entry.CardKeys[0].Key = must(pki.NewKey(pki.ES256)).Public() }},
		{"another root", trust.ChainUntrusted, func(a *audit) { a.entry.Roots = []*x509.Certificate{must(pki.NewRoot(spec("root", nil))).Cert} }},
		{"revoked since", trust.KeyRevoked, func(a *audit) { a.entry.Revoked = []string{trust.Fingerprint(a.leaf.Cert)} }},
		{"on a later CRL", trust.KeyRevoked, func(a *audit) {
			a.entry.CRLs = must(trust.ParseCRLs(must(pkitest.CRL(a.ca, start.AddDate(1, 0, 0), start.AddDate(2, 0, 0), a.leaf.Cert))))
		}},
		{"a verdict long after the card", trust.CardStale, replace(`"judgedAt":"2027`, `"judgedAt":"2028`)},
		{"a verdict in the future", trust.ReceiptMalformed, replace(`"judgedAt":"2027`, `"judgedAt":"2127`)},
		{"a later version", trust.ReceiptMalformed, replace(`"version":1,`, `"version":2,"new":1,`)},
		{"a note added to the result", trust.DigestMismatch, replace(`"artifacts":`, `"metadata":{"approved":true},"artifacts":`)},
		{"a countersignature that is demanded", trust.CountersignatureInvalid, func(a *audit) {
			a.options.Recorders = []crypto.PublicKey{recorder.Public()}
		}},
		{"too large", trust.LimitExceeded, func(a *audit) { a.options.Limits.TaskBytes = 100 }},
		{"another file", trust.ReceiptMalformed, func(a *audit) { a.receipt = []byte("{}") }},
	} {
		t.Run(c.name, func(t *testing.T) {
			a := &audit{vendor: newVendor(t), options: yearsLater()}
			a.publish()
			a.receipt = a.vendor.receipt(a.deliver("t-1", "Sulfide <cells> lead."), trust.ReceiptOptions{})
			c.change(a)
			_, err := trust.VerifyReceipt(a.policy(), a.receipt, a.options)
			wantCode(t, err, c.want)
		})
	}
}

func TestAProofSaysWhatRestsOnTheRecordersWord(t *testing.T) {
	v := newVendor(t)
	v.publish()
	for _, kind := range []pki.KeyType{pki.ES256, pki.ES384, pki.RS256} {
		key := must(pki.NewKey(kind))
		receipt, options := v.receipt(v.deliver("t-1", "Sulfide cells lead."), trust.ReceiptOptions{Countersigner: key}), yearsLater()
		if proof := must(trust.VerifyReceipt(v.policy(), receipt, options)); proof.Recorder == nil || proof.RecorderTrusted {
			t.Errorf("an unnamed %s recorder: %+v", kind, proof)
		}
		options.Recorders = []crypto.PublicKey{recorder.Public()}
		_, err := trust.VerifyReceipt(v.policy(), receipt, options)
		wantCode(t, err, trust.CountersignatureInvalid)
		options.Recorders = append(options.Recorders, key.Public())
		if proof := must(trust.VerifyReceipt(v.policy(), receipt, options)); !proof.RecorderTrusted || len(proof.Unproved) != 1 ||
			!strings.Contains(proof.Unproved[0], "time") {
			t.Errorf("a named %s recorder: %+v", kind, proof)
		}
	}
	receipt := v.receipt(v.deliver("t-1", "Sulfide cells lead."), trust.ReceiptOptions{})
	v.entry.CardKeys = nil
	for _, issuers := range [][]string{nil, {issuer}} {
		v.entry.Issuers = issuers
		proof := must(trust.VerifyReceipt(v.policy(), receipt, yearsLater()))
		if proof.CardProved || proof.AgentProved != (issuers != nil) || !strings.Contains(fmt.Sprint(proof.Unproved), "cardKeys") {
			t.Errorf("without a pin, and with issuers %s: %+v", issuers, proof)
		}
	}
}

func TestAReceiptHoldsNoMoreThanItShould(t *testing.T) {
	v := newVendor(t)
	v.publish()
	d := v.deliver("t-1", "Sulfide cells lead.")
	d.sent.Requests[0].Message.Metadata = object{"token": "hunter2"}
	if receipt := v.receipt(d, trust.ReceiptOptions{}); bytes.Contains(receipt, []byte("hunter2")) {
		t.Errorf("a request's metadata is in %s", receipt)
	}
	if receipt := v.receipt(d, trust.ReceiptOptions{DigestsOnly: true}); bytes.Contains(receipt, []byte("Sulfide")) ||
		bytes.Contains(receipt, []byte("batteries")) {
		t.Errorf("content is in %s", receipt)
	}
}

func TestNothingVouchesForAFileThatTheCallerChanged(t *testing.T) {
	for name, file := range map[string]func(*judged) []byte{
		"in an artifact": func(j *judged) []byte { return j.Artifacts()[1].Parts[1].Raw() },
		"in the message": func(j *judged) []byte { return j.Message().Parts[1].Raw() },
	} {
		t.Run(name, func(t *testing.T) {
			v := newVendor(t)
			v.publish()
			d := v.deliver("t-1", "Sulfide cells lead.")
			d.claim.Message.Parts = append(d.claim.Message.Parts, a2a.NewRawPart([]byte("notes")))
			d.sealContent()
			result := must(v.judge(d))
			result.Parts()[0].Content = a2a.Text("Only a copy is changed.")
			verified := must(result.Verified())
			if source := verified.Forward()[0].Metadata[receipt.SourceKey]; source != result.Evidence().SealHash {
				t.Fatalf("an intact part names the source %v", source)
			}

			file(result)[0] ^= 1
			_, err := result.Verified()
			wantCode(t, err, trust.DigestMismatch)
			for _, digestsOnly := range []bool{false, true} {
				_, err = verified.Receipt(trust.ReceiptOptions{DigestsOnly: digestsOnly})
				wantText(t, err, "changed after its verdict")
			}
			for _, part := range verified.Forward() {
				if source, named := part.Metadata[receipt.SourceKey]; named {
					t.Errorf("a part names the source %v", source)
				}
			}
		})
	}
}

func TestLineageProvesWhoProducedWhatFromWhat(t *testing.T) {
	v := newVendor(t)
	v.publish()
	run := func(id string, from ...*a2a.Part) *judged {
		return must(v.judge(v.deliver(id, "The answer of "+id, from...)))
	}
	file := func(r *judged) trust.ReceiptFile {
		return trust.ReceiptFile{Name: string(r.ID()), Bytes: must(r.Receipt(trust.ReceiptOptions{}))}
	}
	verify := func(files ...trust.ReceiptFile) (graph string, _ error) {
		lineage, err := trust.VerifyLineage(v.policy(), files, yearsLater())
		if err != nil {
			return "", err
		}
		for _, node := range lineage.Nodes {
			graph += node.Name
			for _, source := range node.Sources {
				graph += fmt.Sprintf("<%s:%d:%t", source.Name, source.Parts, source.Compared)
			}
			graph += " "
		}
		return graph, nil
	}
	a, b := run("a"), run("b")
	c := run("c", append(a.Forward(), b.Forward()[0])...)
	d := run("d", c.Forward()...)
	if a.Parts()[0].Metadata != nil {
		t.Error("Forward changed the result")
	}
	if got := must(verify(file(d), file(c), file(b), file(a), file(a))); got != "a b c<a:3:true<b:1:true d<c:3:true " {
		t.Errorf("the graph is %s", got)
	}
	digests := trust.ReceiptFile{Name: "c", Bytes: must(c.Receipt(trust.ReceiptOptions{DigestsOnly: true}))}
	if got := must(verify(file(d), digests)); got != "c d<c:3:false " {
		t.Errorf("with digests only, the graph is %s", got)
	}

	_, err := verify(file(c), file(b), file(run("a")))
	wantCode(t, err, trust.LineageBroken)
	wantText(t, err, `receipt "c"`, a.Evidence().SealHash)

	edited := a.Forward()
	edited[0].Content = a2a.Text("What a never said")
	_, err = verify(file(a), file(run("e", edited...)))
	wantCode(t, err, trust.LineageBroken)
	wantText(t, err, "sealed no such part")

	_, err = verify(file(a), trust.ReceiptFile{Name: "notes.txt", Bytes: []byte("notes")})
	wantCode(t, err, trust.ReceiptMalformed)
	wantText(t, err, "notes.txt")
}
