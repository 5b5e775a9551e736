package main

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/trust"
)

type verifyCommand struct {
	policyPath string
	recorders  []string
	graph      *choice
	alone      bool
	options    trust.VerifyOptions
}

func newVerifyCommand() *cobra.Command {
	c := &verifyCommand{graph: newChoice("tree", "tree", "mermaid")}
	cmd := &cobra.Command{
		Use:   "verify RECEIPT...",
		Short: "Check receipts offline, and draw what was made from what",
		Long: `Check receipts offline, with the checks that first accepted their results. All
trust comes from the policy, and none from a receipt.

The receipts are checked as a set: a result that was made from another needs
that one's receipt too.`,
		Example: `  a2agate verify report.json --policy trust.yaml
  a2agate verify receipts/*.json --policy trust.yaml --graph mermaid`,
		Args:    cobra.MinimumNArgs(1),
		PreRunE: withOwnSettings,
		RunE:    c.run,
	}
	f := cmd.Flags()
	addPolicyFlag(f, &c.policyPath)
	f.StringArrayVar(&c.recorders, "recorder", nil, "demand a countersignature by the public key or certificate in this PEM `file`")
	f.Var(c.graph, "graph", "how to draw the lineage; mermaid prints nothing else")
	f.BoolVar(&c.alone, "no-lineage", false, "check each receipt by itself, whatever it was made from")
	addFlagGroup(cmd, "Limit", func(f *pflag.FlagSet) { addLimitFlags(f, &c.options.Limits) })
	return cmd
}

func (c *verifyCommand) run(cmd *cobra.Command, paths []string) error {
	if policyPathOr(c.policyPath) == "" {
		return usagef("a receipt is checked against your own policy: give --policy FILE")
	}
	policy, err := loadPolicy(policyPathOr(c.policyPath))
	if err != nil {
		return err
	}
	for _, path := range c.recorders {
		key, err := parseFile("--recorder", path, parsePublicKey)
		if err != nil {
			return err
		}
		c.options.Recorders = append(c.options.Recorders, key)
	}
	nodes, err := c.check(policy, paths)
	if err != nil {
		return err
	}
	document := map[string]any{"receipts": receiptReports(nodes)}
	if c.graph.value == "mermaid" {
		graph := mermaid(nodes)
		document["mermaid"] = graph
		return report(cmd, document, func(w *textWriter) { w.put(graph) })
	}
	return report(cmd, document, func(w *textWriter) {
		for _, node := range nodes {
			renderProof(w, node)
		}
		if len(nodes) > 1 && !c.alone {
			w.block("Lineage", tree(nodes))
		}
	})
}

func (c *verifyCommand) check(policy *trust.Policy, paths []string) (nodes []*trust.Node, _ error) {
	var files []trust.ReceiptFile
	for _, path := range paths {
		receipt, err := readReceipt(path, c.options.Limits)
		if err != nil {
			return nil, err
		}
		if !c.alone {
			files = append(files, trust.ReceiptFile{Name: path, Bytes: receipt})
			continue
		}
		proof, err := trust.VerifyReceipt(policy, receipt, c.options)
		if err != nil {
			return nil, fmt.Errorf("receipt %q: %w", path, err)
		}
		nodes = append(nodes, &trust.Node{Name: path, Proof: proof})
	}
	if c.alone {
		return nodes, nil
	}
	lineage, err := trust.VerifyLineage(policy, files, c.options)
	if err != nil {
		return nil, err
	}
	return lineage.Nodes, nil
}

func parsePublicKey(file []byte) (crypto.PublicKey, error) {
	if block, _ := pem.Decode(file); block != nil && block.Type == "PUBLIC KEY" {
		return x509.ParsePKIXPublicKey(block.Bytes)
	}
	certs, err := trust.ParseRoots(file)
	if err != nil {
		return nil, errors.New(`expected a PEM public key or certificate; "openssl pkey -pubout" makes one from a private key`)
	}
	return certs[0].PublicKey, nil
}

func renderProof(w *textWriter, node *trust.Node) {
	w.field("Verified", node.Name)
	for _, name := range node.Copies {
		w.field("Same result", name)
	}
	w.field("Agent", node.Agent)
	w.field("Interface", origin.WithoutQuery(node.Interface))
	w.field("Tenant", node.Tenant)
	w.field("Task", string(node.TaskID))
	w.field("Context", node.ContextID)
	w.field("Issuer", node.Issuer)
	w.field("Key", node.KeyID)
	w.field("Sealed", stamp(node.SealedAt))
	for _, fact := range node.Proved {
		w.field("Proved", fact)
	}
	for _, claim := range node.Unproved {
		w.field("Not proved", claim)
	}
}

// receiptReport is what JSON says of one receipt.
type receiptReport struct {
	File            string         `json:"file"`
	Copies          []string       `json:"copies"`
	Agent           string         `json:"agent"`
	Interface       string         `json:"interface"`
	Tenant          string         `json:"tenant"`
	Provider        string         `json:"provider"`
	Peer            string         `json:"peer"`
	Relayed         bool           `json:"relayed"`
	TaskID          a2a.TaskID     `json:"taskId"`
	ContextID       string         `json:"contextId"`
	Issuer          string         `json:"issuer"`
	KeyID           string         `json:"keyId"`
	Chain           []string       `json:"chain"`
	ResultID        string         `json:"resultId"`
	SealHash        string         `json:"sealHash"`
	SealedAt        time.Time      `json:"sealedAt"`
	JudgedAt        time.Time      `json:"judgedAt"`
	HasContent      bool           `json:"hasContent"`
	MissingRequests int            `json:"missingRequests"`
	AgentProved     bool           `json:"agentProved"`
	CardProved      bool           `json:"cardProved"`
	Countersigned   bool           `json:"countersigned"`
	RecorderTrusted bool           `json:"recorderTrusted"`
	Proved          []string       `json:"proved"`
	Unproved        []string       `json:"unproved"`
	Sources         []sourceReport `json:"sources"`
}

type sourceReport struct {
	File     string `json:"file"`
	SealHash string `json:"sealHash"`
	Parts    int    `json:"parts"`
	Compared bool   `json:"compared"`
}

func receiptReports(nodes []*trust.Node) (reports []receiptReport) {
	for _, n := range nodes {
		sources := []sourceReport{}
		for _, s := range n.Sources {
			sources = append(sources, sourceReport{s.Name, s.SealHash, s.Parts, s.Compared})
		}
		reports = append(reports, receiptReport{
			File: n.Name, Agent: n.Agent, Provider: n.Provider, Peer: n.Peer, Relayed: n.Relayed, TaskID: n.TaskID, ContextID: n.ContextID,
			Issuer: n.Issuer, KeyID: n.KeyID, Chain: n.Chain, SealHash: n.SealHash, SealedAt: n.SealedAt, JudgedAt: n.JudgedAt,
			HasContent: n.HasContent, AgentProved: n.AgentProved, CardProved: n.CardProved,
			Copies: append([]string{}, n.Copies...), Interface: origin.WithoutQuery(n.Interface), Tenant: n.Tenant,
			ResultID: n.ResultID, MissingRequests: n.MissingRequests, Countersigned: n.Recorder != nil, RecorderTrusted: n.RecorderTrusted,
			Proved: n.Proved, Unproved: append([]string{}, n.Unproved...), Sources: sources,
		})
	}
	return reports
}
