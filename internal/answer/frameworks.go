package answer

// framework is what one framework is known to emit, and where its source says so.
type framework struct {
	name, source string
	// marks are members of a part's metadata, or of its message's or artifact's.
	marks []mark
	// shapes are members of a data part itself. They count only in the messages of a task at work.
	shapes []mark
	// artifacts are the roles of whole artifacts, by name.
	artifacts map[string]Role
	// finals names, for a draft artifact, those that give it again in full.
	finals map[string][]string
	// question is the member of a question's data that has its words.
	question string
	// stock is what every completion says in place of the answer, which is then in the history.
	stock string
}

// mark is a member that gives a role. Its value is a string, a bool, or nil for any.
type mark struct {
	key   string
	value any
	role  Role
}

// Nothing tells which framework an agent is built on, so every entry applies to every agent.
var frameworks = []framework{
	{
		name:   "Google ADK",
		source: "google/adk-python, src/google/adk/a2a/converters/part_converter.py; google/adk-go, server/adka2a/v2",
		marks:  adkMarks("adk_"),
	},
	{
		name: "kagent", source: "kagent-dev/kagent, python/packages/kagent-adk/src/kagent/adk/converters",
		marks: adkMarks("kagent_"),
	},
	{
		name: "Agno", source: "agno-agi/agno, libs/agno/agno/os/interfaces/a2a/utils.py",
		marks: []mark{{"agno_content_category", "reasoning", Thought}},
	},
	{
		name: "BeeAI", source: "i-am-bee/beeai-framework, python/beeai_framework/adapters/a2a/serve/executors",
		shapes: []mark{{"type", "reasoning", Thought}, {"type", "tool-call", Tool}, {"type", "tool-result", Tool}},
	},
	{
		name: "Pydantic AI, on fasta2a", source: "pydantic/pydantic-ai, pydantic_ai_slim/pydantic_ai/_a2a.py",
		marks: []mark{{"type", "thinking", Thought}},
	},
	{
		name: "LangGraph", source: "the langgraph-api package, api/a2a.py",
		shapes:    []mark{{"tool_calls", nil, Tool}, {"tool_results", nil, Tool}},
		artifacts: map[string]Role{"Interrupt": Asked}, question: "value", stock: "Task completed successfully",
	},
	{
		name: "CAIPE", source: "cnoe-io/ai-platform-engineering, platform_engineer/protocol_bindings/a2a/agent_executor.py",
		finals: map[string][]string{"streaming_result": {"final_result", "partial_result"}},
		artifacts: map[string]Role{
			"tool_notification_start": Tool, "tool_notification_end": Tool,
			"execution_plan_update": Thought, "execution_plan_status_update": Thought, "execution_plan_streaming": Thought,
		},
	},
	{
		name: "a2agate", source: "heard.go, which marks the parts that it gathers",
		marks: []mark{
			{roleKey, Thought.String(), Thought}, {roleKey, Tool.String(), Tool},
			{roleKey, Draft.String(), Draft}, {roleKey, Asked.String(), Asked},
		},
	},
}

func adkMarks(prefix string) []mark {
	return []mark{
		{prefix + "thought", true, Thought},
		{prefix + "is_long_running", true, Asked},
		{prefix + "type", "function_call", Tool},
		{prefix + "type", "function_response", Tool},
		{prefix + "type", "executable_code", Tool},
		{prefix + "type", "code_execution_result", Tool},
		{prefix + "partial", true, Draft},
	}
}
