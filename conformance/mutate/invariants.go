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
		of(step, "a refusal sticks in the client", skip("internal/follow:Ledger.sync", "return seen")).
			in(play(altered, "blocking")),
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

func planted(check string, e edit) mutant {
	return of("follower", check, e).in(slice{"internal/follow/machine", "TestNoOrderOfFaults"})
}

// followerMutants are bugs planted in the follower, for its simulator to find.
func followerMutants() []mutant {
	const m = machine + "Machine."
	return []mutant{
		planted("a claim goes to the gate", swap(machine+"claimed", "task.StateUnjudged", "task.StateCompleted")),
		planted("a failure stays after a crash", always(m+"restore", "ended == nil")),
		planted("a task that has ended is asked nothing", never(m+"read", "state.Terminal()")),
		planted("a checkpoint is saved before its send", never(m+"decide", "m.unsaved()")),
		planted("a send that may have arrived stays recorded", always(m+"observeDelivery", "wire.TurnedAway(seen.Err)")),
		planted("a send that can't be saved is taken back", never(m+"observeSave", "c.send.stage == recorded")),
		planted("a claim is read again after a gap", never(m+"follow", "m.incomplete")),
		planted("the old question isn't asked again", never(m+"asks", "m.record.Unanswered")),
		planted("a lost reply is found out", skip(m+"waitForSign", "return")),
		planted("a stale copy is no sign of a reply", skip(m+"lacksLastMessage", "return false")),
		planted("a question from a stale copy is doubted", skip(m+"doubtQuestion", "m.turn.doubted = false; return")),
		planted("a refusal clears the display", swap(m+"observeVerdict", "m.end", "m.End")),
	}
}
