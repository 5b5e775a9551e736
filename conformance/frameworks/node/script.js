// What every fake model says.
import { setTimeout } from "node:timers/promises";

export const thought = "Let me weigh the timetable first.";
export const question = "From which pier?";
export const failure = "the timetable is on fire";

const tokens = (time) => ["The fer", "ry lea", "ves at", ` ${time}.`];

// Only the north pier's ferry leaves at 9:40, so the right answer shows that a reply arrived.
export const answer = (pier = "North") => tokens(pier === "North" ? "9:40" : "noon").join("");

// The pauses leave a task running when its stream is cut, and when it is first read.
export async function* paced() {
  for (const token of tokens("9:40")) {
    await setTimeout(100);
    yield token;
  }
}
