package trust

import (
	"fmt"

	"github.com/a2agate/a2agate/internal/trust/policy"
)

// Policy says which agents may be called, and how each is checked. It never
// changes. A nil or zero Policy knows no agent.
type Policy policy.Policy

// NewPolicy checks entries and makes a policy of them.
func NewPolicy(entries ...Entry) (*Policy, error) {
	p, index, err := newPolicy(entries)
	if err != nil {
		return nil, fmt.Errorf("policy entry %d: %w", index+1, err)
	}
	return p, nil
}

func newPolicy(entries []Entry) (_ *Policy, index int, _ *entryError) {
	p, shared := new(policy.Policy), newMaterial()
	for i, e := range entries {
		r, fault := newRule(e, shared)
		if fault != nil {
			return nil, i, fault
		}
		if relay, err := p.Add(r); err != nil && relay < 0 {
			return nil, i, faultAt(err, "url")
		} else if err != nil {
			return nil, i, faultAt(err, "relays", relay, "url")
		}
	}
	return (*Policy)(p), 0, nil
}
