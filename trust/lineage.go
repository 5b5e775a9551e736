package trust

import (
	"errors"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/trust/receipt"
)

// Forward returns the parts of the answer that a receipt holds, if any, for the
// next request. Each carries SealHash under "a2agate.sourceSeal", so that receipts
// prove who produced what from what. The parts and their metadata maps are copies.
func (p *Proof) Forward() []*a2a.Part {
	return receipt.WithSource(p.SealHash, answer.Of(p.Artifacts, p.Message, false).Parts()...)
}

// ReceiptFile is a receipt, with the name that errors and a [Lineage] call it by.
type ReceiptFile struct {
	Name  string
	Bytes []byte
}

// Lineage is the graph of a set of receipts.
type Lineage struct {
	// Nodes has each result once, after all of its sources.
	Nodes []*Node
}

// Node is one result in a [Lineage].
type Node struct {
	// Name is the receipt that gives its provenance, times and recorder, and
	// Copies are the others of the same result. The Proof has the content and the
	// requests that any of them holds.
	Name   string
	Copies []string
	*Proof
	// Sources are the results that were forwarded to it. They are known only from
	// its requests, so there may be more unless [Proof.MissingRequests] is zero.
	Sources []Source
}

// Source is a result that was forwarded into another's request.
type Source struct {
	*Node
	Parts int // how many parts name it
	// Compared reports that each is one of the source's sealed parts. It is
	// false where no receipt of the source holds its content.
	Compared bool
}

// VerifyLineage verifies each receipt as [VerifyReceipt] does, and then links
// them. The error is [LineageBroken] where a request names a source that is not
// in the set, or holds content that its source didn't seal.
func VerifyLineage(policy *Policy, receipts []ReceiptFile, options VerifyOptions) (*Lineage, error) {
	if len(receipts) == 0 {
		return nil, errors.New("a lineage needs at least one receipt")
	}
	l := linker{bySeal: map[string]*Node{}, parts: map[*Node]map[string]bool{}, linked: map[*Node]bool{}}
	var nodes []*Node
	byResult := map[string]*Node{}
	for _, file := range receipts {
		proof, err := VerifyReceipt(policy, file.Bytes, options)
		if err != nil {
			return nil, fmt.Errorf("receipt %s: %w", check.Quote(file.Name), err)
		}
		node := byResult[proof.ResultID]
		if node == nil {
			node = &Node{Name: file.Name, Proof: proof}
			byResult[proof.ResultID], nodes = node, append(nodes, node)
		} else {
			node.addCopy(file.Name, proof)
		}
		for _, hash := range proof.sealHashes {
			l.bySeal[hash] = node
		}
	}
	for _, node := range nodes {
		if err := l.link(node); err != nil {
			return nil, err
		}
	}
	return &Lineage{Nodes: l.sorted}, nil
}

// addCopy takes in another receipt of the same result. The seal vouches for the
// content of each, so none can hide what another shows.
func (n *Node) addCopy(name string, other *Proof) {
	if other.outranks(n.Proof) {
		n.Name, name = name, n.Name
		n.Proof, other = other, n.Proof
	}
	n.Copies = append(n.Copies, name)
	if !n.HasContent {
		n.HasContent, n.Artifacts, n.Message = other.HasContent, other.Artifacts, other.Message
	}
	held := map[string]*a2a.Message{}
	for _, request := range slices.Concat(n.Requests, other.Requests) {
		sum, _ := digest.Request(request) // it was hashed once already, to verify its receipt
		held[sum] = request
	}
	n.Requests = nil
	for _, sum := range n.RequestDigests {
		if held[sum] != nil {
			n.Requests = append(n.Requests, held[sum])
		}
	}
	n.explain()
}

// outranks reports whether p says more than other of where a result came from.
func (p *Proof) outranks(other *Proof) bool {
	switch {
	case p.CardProved != other.CardProved:
		return p.CardProved
	case p.AgentProved != other.AgentProved:
		return p.AgentProved
	}
	return p.Recorder != nil && other.Recorder == nil
}

type linker struct {
	bySeal map[string]*Node
	parts  map[*Node]map[string]bool // each source's part digests
	linked map[*Node]bool
	sorted []*Node
}

// link needs no check for cycles: a seal can't cover its own hash.
func (l *linker) link(node *Node) error {
	if l.linked[node] {
		return nil
	}
	l.linked[node] = true
	places := map[*Node]int{}
	for _, request := range node.Requests {
		for _, part := range request.Parts {
			source, err := l.sourceOf(part)
			if err != nil {
				err.Agent, err.TaskID = node.Agent, node.TaskID
				return fmt.Errorf("receipt %s: %w", check.Quote(node.Name), err)
			}
			if source == nil {
				continue
			}
			if _, listed := places[source]; !listed {
				places[source] = len(node.Sources)
				node.Sources = append(node.Sources, Source{Node: source, Compared: source.HasContent})
			}
			node.Sources[places[source]].Parts++
		}
	}
	for _, source := range node.Sources {
		if err := l.link(source.Node); err != nil {
			return err
		}
	}
	l.sorted = append(l.sorted, node)
	return nil
}

func (l *linker) sourceOf(part *a2a.Part) (*Node, *Error) {
	named, forwarded := part.Metadata[receipt.SourceKey]
	if !forwarded {
		return nil, nil
	}
	hash, _ := named.(string)
	source := l.bySeal[hash]
	switch {
	case source == nil:
		return nil, &Error{
			Code:    LineageBroken,
			Message: "its request came from the result with the seal " + check.Quote(hash) + ", which is not among the receipts",
			Hint:    "add that receipt; one from another run won't do",
		}
	case source.HasContent && !l.sealedBy(source)[partDigest(part)]:
		return nil, &Error{
			Code:    LineageBroken,
			Message: "its request has a part that names " + check.Quote(source.Name) + " as its source, which sealed no such part",
			Hint:    "the part was changed before it was passed on",
		}
	}
	return source, nil
}

func (l *linker) sealedBy(source *Node) map[string]bool {
	if l.parts[source] == nil {
		l.parts[source] = map[string]bool{}
		for _, part := range append(gate.PartsOf(source.Artifacts, nil), gate.PartsOf(nil, source.Message)...) {
			l.parts[source][partDigest(part)] = true
		}
	}
	return l.parts[source]
}

// partDigest covers all of a part but its source.
func partDigest(part *a2a.Part) string {
	sum, _ := digest.Artifact(&a2a.Artifact{Parts: receipt.WithSource("", part)}) // verifying its receipt hashed it before
	return sum
}
