//! Puts a script's steps into one API's events.

use serde_json::{Value, json};

use super::model::{Api, Stop};

pub struct Writer {
    api: Api,
    /// The request's.
    number: usize,
    usage: Option<(i64, i64)>,
    /// Anthropic's content blocks, or the Responses API's items, that have been closed.
    blocks: usize,
    /// The text of the one that is open.
    text: Option<String>,
    tools: usize,
}

fn chunk(delta: Value, finish_reason: Option<&str>) -> String {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": finish_reason});
    format!("data: {}\n\n", json!({"id": "chatcmpl-1", "object": "chat.completion.chunk", "choices": [choice]}))
}

fn typed(kind: &str, mut event: Value) -> String {
    event["type"] = kind.into();
    format!("event: {kind}\ndata: {event}\n\n")
}

/// Pieces that are not JSON by themselves.
fn pieces(arguments: &Value) -> Vec<String> {
    arguments.to_string().chars().collect::<Vec<_>>().chunks(5).map(String::from_iter).collect()
}

impl Writer {
    pub fn new(api: Api, number: usize, usage: Option<(i64, i64)>) -> Self {
        Self { api, number, usage, blocks: 0, text: None, tools: 0 }
    }

    pub fn opening(&self) -> Vec<String> {
        match self.api {
            Api::OpenAi => vec![chunk(json!({"role": "assistant", "content": ""}), None)],
            Api::Responses => vec![typed("response.created", json!({"response": {"status": "in_progress"}}))],
            Api::Anthropic => {
                let usage = self.usage.map(|(input, _)| json!({"input_tokens": input, "output_tokens": 1}));
                let message =
                    json!({"id": "msg_1", "type": "message", "role": "assistant", "content": [], "usage": usage});
                vec![typed("message_start", json!({"message": message})), typed("ping", json!({}))]
            }
        }
    }

    pub fn text(&mut self, text: &str) -> Vec<String> {
        if self.api == Api::OpenAi {
            return vec![chunk(json!({"content": text}), None)];
        }
        let is_first = self.text.is_none();
        self.text.get_or_insert_default().push_str(text);
        if self.api == Api::Responses {
            return vec![self.item_delta("output_text", text)];
        }
        let start = is_first.then(|| self.start_block(json!({"type": "text", "text": ""})));
        start.into_iter().chain([self.block_delta(json!({"type": "text_delta", "text": text}))]).collect()
    }

    pub fn thought(&mut self, words: &str) -> Vec<String> {
        let signature = format!("signed:{words}");
        let mut events = Vec::from_iter(self.end_text());
        events.extend(match self.api {
            Api::OpenAi => {
                vec![
                    chunk(json!({"reasoning_content": words}), None),
                    chunk(json!({"encrypted_content": signature}), None),
                ]
            }
            Api::Responses => vec![
                self.item_delta("reasoning_summary_text", words),
                self.finish_item(
                    json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": signature}),
                ),
            ],
            Api::Anthropic => vec![
                self.start_block(json!({"type": "thinking", "thinking": "", "signature": ""})),
                self.block_delta(json!({"type": "thinking_delta", "thinking": words})),
                self.block_delta(json!({"type": "signature_delta", "signature": signature})),
                self.stop_block(),
            ],
        });
        events
    }

    pub fn tools(&mut self, tools: &[(String, Value)]) -> Vec<String> {
        let mut events = Vec::from_iter(self.end_text());
        for (name, arguments) in tools {
            let (index, id) = (self.tools, format!("call_{}_{}", self.number, self.tools));
            self.tools += 1;
            match self.api {
                Api::OpenAi => {
                    let function = json!({"name": name, "arguments": ""});
                    let first = json!({"index": index, "id": id, "type": "function", "function": function});
                    let rest = pieces(arguments).into_iter();
                    let rest = rest.map(|piece| json!({"index": index, "function": {"arguments": piece}}));
                    events
                        .extend([first].into_iter().chain(rest).map(|call| chunk(json!({"tool_calls": [call]}), None)));
                }
                Api::Responses => {
                    let mut item = json!({"type": "function_call", "call_id": id, "name": name, "arguments": ""});
                    events
                        .push(typed("response.output_item.added", json!({"output_index": self.blocks, "item": item})));
                    events.extend(
                        pieces(arguments).iter().map(|piece| self.item_delta("function_call_arguments", piece)),
                    );
                    item["arguments"] = arguments.to_string().into();
                    events.push(self.finish_item(item));
                }
                Api::Anthropic => {
                    events.push(self.start_block(json!({"type": "tool_use", "id": id, "name": name, "input": {}})));
                    for piece in pieces(arguments) {
                        events.push(self.block_delta(json!({"type": "input_json_delta", "partial_json": piece})));
                    }
                    events.push(self.stop_block());
                }
            }
        }
        events
    }

    pub fn closing(&mut self, stop: Stop) -> Vec<String> {
        let mut events = Vec::from_iter(self.end_text());
        let [chat, responses, anthropic] = match stop {
            Stop::Natural if self.tools > 0 => ["tool_calls", "", "tool_use"],
            Stop::Natural => ["stop", "", "end_turn"],
            Stop::OutputLimit => ["length", "max_output_tokens", "max_tokens"],
            Stop::Filtered => ["content_filter", "content_filter", "refusal"],
            Stop::Unknown => ["preempted"; 3],
        };
        match self.api {
            Api::OpenAi => {
                events.push(chunk(json!({}), Some(chat)));
                let usage =
                    self.usage.map(|(input, output)| json!({"prompt_tokens": input, "completion_tokens": output}));
                events.extend(usage.map(|usage| format!("data: {}\n\n", json!({"choices": [], "usage": usage}))));
                events.push("data: [DONE]\n\n".to_owned());
            }
            Api::Responses => {
                let status = if stop == Stop::Natural { "completed" } else { "incomplete" };
                let usage = self.usage.map(|(input, output)| json!({"input_tokens": input, "output_tokens": output}));
                let response = json!({"status": status, "incomplete_details": {"reason": responses}, "usage": usage});
                events.push(typed(&format!("response.{status}"), json!({"response": response})));
            }
            Api::Anthropic => {
                let usage = self.usage.map(|(_, output)| json!({"output_tokens": output}));
                events.push(typed("message_delta", json!({"delta": {"stop_reason": anthropic}, "usage": usage})));
                events.push(typed("message_stop", json!({})));
            }
        }
        events
    }

    fn item_delta(&self, kind: &str, delta: &str) -> String {
        typed(&format!("response.{kind}.delta"), json!({"output_index": self.blocks, "delta": delta}))
    }

    fn finish_item(&mut self, item: Value) -> String {
        self.blocks += 1;
        typed("response.output_item.done", json!({"output_index": self.blocks - 1, "item": item}))
    }

    fn start_block(&self, block: Value) -> String {
        typed("content_block_start", json!({"index": self.blocks, "content_block": block}))
    }

    fn block_delta(&self, delta: Value) -> String {
        typed("content_block_delta", json!({"index": self.blocks, "delta": delta}))
    }

    fn stop_block(&mut self) -> String {
        self.blocks += 1;
        typed("content_block_stop", json!({"index": self.blocks - 1}))
    }

    fn end_text(&mut self) -> Option<String> {
        let text = self.text.take()?;
        let item = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
        Some(if self.api == Api::Responses { self.finish_item(item) } else { self.stop_block() })
    }
}
