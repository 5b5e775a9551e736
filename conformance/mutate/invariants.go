package main

const machine = "internal/follow/machine:"

func invariantMutants() []mutant {
	const step = "invariant"
	altered, honest := "^gate 14: text altered", "^admission 1: the entry is the agent"
	return []mutant{
		of(step, "`completed` needs the gate", swap(machine+"claimed", "task.StateUnjudged", "task.StateCompleted")).
			in(play(altered, "blocking")),
		of(step, "unjudged content is withheld", never("task:Snapshot.Unverified", "s.State() == StateUnjudged")).
			in(play("^admission 4: no signature$", "blocking")),
		of(step, "a refusal sticks in the client", skip("internal/follow:Ledger.sync", pass)).in(play(altered, "blocking")),
		of(step, "a refusal sticks in a checkpoint", always(machine+"Machine.restore", "ended == nil")).
			in(slice{"conformance/crash", "TestARefusedTaskStaysRefused"}),
		of(step, "a send that may have arrived isn't repeated", always("internal/attempt:Policy.again", "wire.TurnedAway(err)")).
			in(slice{"conformance/faults", "TestAStreamCut/JSONRPC"}),
		of(step, "the read after a gap", never(machine+"Machine.follow", "m.incomplete")).in(play(honest, "resume")),
		of(step, "a listing without artifacts stays unjudged", always("client:Agent.ListPage", "len(listed.Artifacts) > 0")).
			in(slice{"conformance", "TestAListingWithoutArtifacts"}),
		of(step, "a call's cross-origin redirect isn't followed", swap("internal/binding:exchange.do", "origin.CheckRedirect", "nil")).
			in(slice{"conformance", "TestACallIsNotRedirected"}),
	}
}
