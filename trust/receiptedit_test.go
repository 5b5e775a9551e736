package trust_test

import (
	"bytes"
	"crypto/ecdsa"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

// edit returns a receipt with its record changed.
func edit(receipt []byte, change func(record object)) []byte {
	file := decode(receipt)
	change(file["record"].(object))
	return encode(file)
}

func without(member string, receipt []byte) []byte {
	return edit(receipt, func(record object) { delete(record, member) })
}

func (v *vendor) lineage(receipts ...[]byte) (*trust.Lineage, error) {
	var files []trust.ReceiptFile
	for i, receipt := range receipts {
		files = append(files, trust.ReceiptFile{Name: fmt.Sprint(i), Bytes: receipt})
	}
	return trust.VerifyLineage(v.policy(), files, yearsLater())
}

func TestAReceiptDoesNotPassAsAnotherTenants(t *testing.T) {
	for name, interfaces := range map[string][]any{
		"at the same URL":                {tenantRPC(home+"/a2a", "globex")},
		"with no tenant":                 {rpc(home + "/a2a")},
		"that lists the first elsewhere": {tenantRPC(home+"/a2a", "globex"), tenantRPC(home+"/b", "acme")},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVendor(t)
			v.entry.Issuers = []string{issuer}
			v.card["supportedInterfaces"] = []any{tenantRPC(home+"/a2a", "acme")}
			v.publish()
			d := v.deliver("t-1", "Sulfide cells lead.")
			d.sent.Tenant, d.claims["tenant"] = "acme", "acme"
			receipt := v.receipt(d, trust.ReceiptOptions{})

			other := v.entry
			other.URL = home + "/globex"
			policy := must(trust.NewPolicy(v.entry, other))
			proof := must(trust.VerifyReceipt(policy, receipt, yearsLater()))
			if proof.Tenant != "acme" || proof.Interface != home+"/a2a" {
				t.Errorf("the proof is %+v", proof)
			}
			v.card["supportedInterfaces"], v.params["agentUrl"] = interfaces, other.URL
			moved := edit(receipt, func(record object) { record["url"], record["card"] = other.URL, v.sign(v.card) })
			_, err := trust.VerifyReceipt(policy, moved, yearsLater())
			wantCode(t, err, trust.BindingMismatch)
		})
	}
}

// numberPlaces are the places in a delivery that can hold a number.
func numberPlaces() map[string]func(*vendor, any) *delivery {
	result := func(put func(*delivery, any)) func(*vendor, any) *delivery {
		return func(v *vendor, n any) *delivery {
			d := v.deliver("t-1", "Sulfide cells lead.")
			put(d, n)
			d.sealContent()
			return d
		}
	}
	part := func(n any) *a2a.Part { return &a2a.Part{Content: a2a.Text("x"), Metadata: object{"n": n}} }
	return map[string]func(*vendor, any) *delivery{
		"a result's data": result(func(d *delivery, n any) {
			d.artifacts[1].Parts[0] = a2a.NewDataPart([]any{n})
		}),
		"data that is one number": result(func(d *delivery, n any) { d.artifacts[1].Parts[0] = a2a.NewDataPart(n) }),
		"a part's metadata":       result(func(d *delivery, n any) { d.artifacts[1].Parts[0] = part(n) }),
		"an artifact's metadata":  result(func(d *delivery, n any) { d.artifacts[0].Metadata = object{"n": n} }),
		"a message's metadata":    result(func(d *delivery, n any) { d.claim.Message.Metadata = object{"n": n} }),
		"a request's data":        func(v *vendor, n any) *delivery { return v.deliver("t-1", "x", a2a.NewDataPart(n)) },
		"a request's metadata":    func(v *vendor, n any) *delivery { return v.deliver("t-1", "x", part(n)) },
	}
}

func TestANumberInAReceiptReadsAsExactlyWhatWasSealed(t *testing.T) {
	v := newVendor(t)
	v.publish()
	for place, deliver := range numberPlaces() {
		for _, c := range []struct {
			sealed, written string
			passes          bool
		}{
			{"9007199254740992", "9007199254740993", false},
			{"9007199254740992", "9007199254740992.5", false},
			{"9007199254740992", "9.007199254740993e15", false},
			{"0.125", "0.12500000000000000001", false},
			{"9007199254740992", "9007199254740992.0", true},
			{"1e+21", "1e21", true},
			{"1e+21", "1000000000000000000000", true},
			{"0.125", "1.250E-1", true},
		} {
			t.Run(place+"/"+c.written, func(t *testing.T) {
				d := deliver(v, json.Number(c.sealed))
				receipt := v.receipt(d, trust.ReceiptOptions{Countersigner: recorder})
				if bytes.Count(receipt, []byte(c.sealed)) != 1 {
					t.Fatalf("want %s once in %s", c.sealed, receipt)
				}
				receipt = bytes.Replace(receipt, []byte(c.sealed), []byte(c.written), 1)
				_, err := trust.VerifyReceipt(v.policy(), receipt, yearsLater())
				switch {
				case c.passes:
					wantCode(t, err, ok)
				case strings.Contains(place, "request"):
					wantCode(t, err, trust.BindingMismatch)
				default:
					wantCode(t, err, trust.DigestMismatch)
				}
			})
		}
	}
}

func TestAReceiptOfANumberThatTheSealRoundedVerifies(t *testing.T) {
	v := newVendor(t)
	v.publish()
	for place, deliver := range numberPlaces() {
		for _, n := range []any{json.Number("9007199254740993"), math.Copysign(0, -1)} {
			receipt := v.receipt(deliver(v, n), trust.ReceiptOptions{})
			if _, err := trust.VerifyReceipt(v.policy(), receipt, yearsLater()); err != nil {
				t.Errorf("%v in %s: %v", n, place, err)
			}
		}
	}
}

func TestALineageUsesAllThatAnyCopyOfAReceiptShows(t *testing.T) {
	v := newVendor(t)
	v.publish()
	result := must(v.judge(v.deliver("a", "The answer of a")))
	source := must(result.Receipt(trust.ReceiptOptions{}))
	forged := result.Forward()
	forged[0].Content = a2a.Text("What a never said")
	d := v.deliver("b", "The answer of b", forged...)
	later := userMessage("m-2", a2a.NewTextPart("Go on"))
	d.sent.Requests = append(d.sent.Requests, later)
	d.claims["requests"] = []string{d.sent.Requests[0].Digest, later.Digest}
	user := v.receipt(d, trust.ReceiptOptions{})
	onlyRequest := func(i int) []byte {
		return edit(user, func(record object) { record["requests"] = record["requests"].([]any)[i : i+1] })
	}
	for name, c := range map[string]struct{ one, other, rest []byte }{
		"a source's result, and its requests": {without("requests", source), without("result", source), user},
		"a user's result, and its requests":   {without("requests", user), without("result", user), source},
		"one request each":                    {onlyRequest(0), onlyRequest(1), source},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := v.lineage(c.one, c.other, c.rest)
			wantCode(t, err, trust.LineageBroken)
			_, err = v.lineage(c.other, c.one, c.rest)
			wantCode(t, err, trust.LineageBroken)
		})
	}

	stripped := must(v.lineage(onlyRequest(1))).Nodes[0]
	if stripped.MissingRequests != 1 {
		t.Errorf("a stripped receipt proves %+v", stripped.Proof)
	}
	nodes := must(v.lineage(without("requests", source), without("result", source))).Nodes
	if n := nodes[0]; len(nodes) != 1 || !n.HasContent || n.MissingRequests != 0 || fmt.Sprint(n.Copies) != "[1]" ||
		strings.Contains(fmt.Sprint(n.Unproved), "digests") {
		t.Errorf("two halves prove %+v", n.Proof)
	}
}

func TestALineageNamesAResultByItsBestProvedCopy(t *testing.T) {
	v := newVendor(t)
	v.publish()
	receipt := v.receipt(v.deliver("a", "The answer of a"), trust.ReceiptOptions{})
	unpinned := trust.Entry{URL: home + "/other", Roots: v.entry.Roots}
	v.params["agentUrl"] = unpinned.URL
	moved := edit(receipt, func(record object) { record["url"], record["card"] = unpinned.URL, v.sign(v.card) })
	files := []trust.ReceiptFile{{Name: "moved", Bytes: moved}, {Name: "own", Bytes: without("result", receipt)}}
	node := must(trust.VerifyLineage(must(trust.NewPolicy(v.entry, unpinned)), files, yearsLater())).Nodes[0]
	if node.Name != "own" || node.Agent != home || !node.AgentProved || !node.HasContent {
		t.Errorf("%s proves %+v", node.Name, node.Proof)
	}
}

func TestASignaturesTwinIsTheSameResult(t *testing.T) {
	for _, kind := range []pki.KeyType{pki.ES256, pki.ES384} {
		t.Run(string(kind), func(t *testing.T) {
			v := newVendor(t)
			leaf := spec(issuer, nil)
			leaf.KeyType = kind
			v.delegate(must(v.ca.Leaf(leaf)))
			v.publish()
			result := must(v.judge(v.deliver("a", "The answer of a")))
			source := must(result.Receipt(trust.ReceiptOptions{}))
			twin := edit(source, func(record object) {
				parts := strings.Split(record["seal"].(string), ".")
				signature := must(base64.RawURLEncoding.DecodeString(parts[2]))
				s := signature[len(signature)/2:]
				n := v.leaf.Key.Public().(*ecdsa.PublicKey).Params().N
				new(big.Int).Sub(n, new(big.Int).SetBytes(s)).FillBytes(s)
				record["seal"] = parts[0] + "." + parts[1] + "." + base64.RawURLEncoding.EncodeToString(signature)
			})
			proof := must(trust.VerifyReceipt(v.policy(), twin, yearsLater()))
			if own := must(trust.VerifyReceipt(v.policy(), source, yearsLater())); own.ResultID != proof.ResultID {
				t.Errorf("the twins are the results %s and %s", own.ResultID, proof.ResultID)
			}
			forwarded := append(result.Forward(), proof.Forward()...)
			user := v.receipt(v.deliver("b", "The answer of b", forwarded...), trust.ReceiptOptions{})
			for name, set := range map[string][][]byte{
				"both": {source, twin, user}, "the twin": {twin, user}, "the first": {source, user},
			} {
				lineage, err := v.lineage(set...)
				if err != nil || len(lineage.Nodes) != 2 ||
					len(lineage.Nodes[1].Sources) != 1 || lineage.Nodes[1].Sources[0].Parts != 6 {
					t.Errorf("with %s: %+v, %v", name, lineage, err)
				}
			}
		})
	}
}
