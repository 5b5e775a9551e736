package vendorcheck

import (
	"cmp"
	"strings"

	"github.com/a2agate/a2agate/trust"
)

// explain gives a refusal its steps of the gate, and a fix for the vendor in
// place of its hint, which is for the vendor's customers.
func (r *Result) explain(refusal *trust.Error) {
	steps, fix := remedy(refusal.Code)
	r.Code, r.Fix = refusal.Code, cmp.Or(fix, r.Fix)
	if fix != "" {
		r.Detail = strings.TrimSuffix(r.Detail, "; "+refusal.Hint)
	}
	if r.Clause == gateClause && steps != "" {
		r.Clause += " " + steps
	}
}

const gateClause = "profile: gate"

func remedy(code trust.Code) (gateSteps, fix string) {
	switch code {
	case trust.CardRelayed:
		return "", "serve the card from the agent's own origin, and name that origin in provider.url and agentUrl"
	case trust.CardMalformed:
		return "", "serve one JSON object in UTF-8, with no name twice and the signing extension at most once"
	case trust.CardUnsigned:
		return "", "sign the card, with package trust/sign or a2agate proxy"
	case trust.CardSignatureInvalid:
		return "", "sign the card after its last change, and publish the key at /.well-known/jwks.json"
	case trust.CardUndated:
		return "", "put issuedAt in the signing extension's params"
	case trust.CardFromFuture:
		return "", "set the signer's clock"
	case trust.CardStale:
		return "", "sign the card afresh well within a day, and let no cache keep it longer"
	case trust.CardEndpointForeign:
		return "", `list an interface on the card's origin, or have customers add its origin to "endpoints"`
	case trust.SigningUndeclared:
		return "1", "declare the sealing key under keys, in the signing extension's params"
	case trust.SealMissing:
		return "2", "put the seal in the metadata of the update that completes or asks, or of the direct reply, and keep it in the stored task's"
	case trust.SealMalformed:
		return "3", "give the seal's header exactly alg, kid and typ, and its claims a createdAt and distinct artifact ids"
	case trust.SignerMismatch:
		return "4, 5, 10", "seal with a key that the card declares, under the issuer that its leaf has as a DNS name"
	case trust.SealTimeInvalid:
		return "6", "set the signer's clock, and seal each result when it is made"
	case trust.ChainExpired:
		return "7", "renew the delegation certificate"
	case trust.ChainKeyUsage:
		return "8", "have every link issued with digitalSignature, and a leaf that is not a CA"
	case trust.ChainUntrusted:
		return "9", "list the leaf and then each intermediate, up to a root that customers trust"
	case trust.KeyRevoked:
		return "11", "seal with a new key, and remove this one from the card"
	case trust.SignatureInvalid:
		return "12", "seal with the private key of the leaf that the card declares"
	case trust.BindingMismatch:
		return "13", "seal the interface's URL and tenant, the task's ids, and the digest of each message that ran, as it arrived"
	case trust.DigestMismatch:
		return "14", "seal last: nothing after the signer, such as a store or a gateway, may change an artifact or a sealed message"
	}
	return "", ""
}
