package main

func questionMutants() []mutant {
	const (
		m       = machine + "Machine."
		binding = gate + "gate.sealIsForThisTask"
		old     = gate + "Sent.isOldQuestion"
	)
	unscreened := func(how, function, call, instead, path string) mutant {
		return of("question", how+" is screened", replace(m+function, "m.screen(c, "+call+"…", instead)).
			in(play("^question 14: text altered$", path))
	}
	honest := play("^question:", "blocking")
	return []mutant{
		of("question", "the card's promise is read", always(gate+"gate.decide", "!g.Card.SealsQuestions")).
			in(play("^question 14:", "blocking")),
		of("question", "the follower holds it back", always(m+"screen", "!m.at.SealsQuestions")).in(play("^question 14:", "blocking")),
		unscreened("a send's answer", "takeAnswer", "whole", "m.takeCopy(c, whole, fresh)", "blocking"),
		unscreened("a stream's event", "takeEvent", "event", "m.takeStatusEvent(c, event)", "stream"),
		unscreened("a poll", "observeCopy", "copied", "m.takePoll(c, copied)", "poll"),
		unscreened("a read", "observeRead", "copied", "m.takeRead(c, copied)", "get"),
		unscreened("a listing", "read", "c.listed", "m.replace(c, c.listed)", "list"),
		of("question 2", "the card is fetched again", never(gate+"gate.hasSeal", `g.claim.Question != ""`)),
		of("question 3", "neither `typ` passes for the other", never(gate+"checkHeader", "typ != want")),
		of("question 13", "`state`", never(binding, "s.State != claim.Question")),
		of("question 13", "only a question can be old",
			swap(binding, `claim.Question != "" && sent.isOldQuestion(s.Requests, ran)`, "sent.isOldQuestion(s.Requests, ran)")).
			in(play("^gate 13:", "blocking")),
		of("question 13", "an old one lists what was sent", replace(old, "return answered && len(sealed) > 0", "return len(sealed) > 0")),
		of("question 13", "an old one lists something", always(old, "len(sealed) > 0")),
		of("question 13", "an old one isn't refused", skip(old, "return false")).in(honest),
		of("question 13", "an old one isn't asked", replace(binding, "g.RequestsUnknown, g.OldQuestion = unknown, old", "")).in(honest),
	}
}

// keyMutants are bugs planted in the follower's use of keys, for its simulator to find.
func keyMutants() []mutant {
	const m = machine + "Machine."
	return []mutant{
		planted("a message carries its key", never(m+"deliver", `key != ""`)),
		planted("only a keyed message is repeated", always(m+"keyHolds", `m.record.Key != ""`)),
		planted("a key isn't used past half its window", always(m+"keyHolds", "m.at.Now.Before(m.record.RepeatUntil)")).
			in(slice{"client", "TestAKeyedMessageIsSentAgain"}),
		planted("a lost answer is asked for again", never(m+"recoverAnswer", "!c.repeatsOver")),
		planted("a message offered again keeps its key", never(m+"recordSend", "m.keyHolds()")),
		planted("no key is dropped after a loss",
			swap(m+"observeDelivery", "fault == profile.KeyUnavailable && turnedAway && !repeated", "fault == profile.KeyUnavailable")),
		planted("a repeat that is turned away stays recorded", always(m+"observeDelivery", "s.attempts == 0")),
		planted("a lost reply is asked for again only under its key", always(m+"mayAskAgain", "m.keyHolds()")),
		planted("a search takes no task of several", never(m+"observeListing", "len(s.found) > 1")).
			in(slice{"client", "TestALostFirstSend"}),
		planted("a search compares content", always(m+"isFirstMessage", "sum == m.firstContent()")).
			in(slice{"client", "TestALostFirstSend"}),
	}
}
