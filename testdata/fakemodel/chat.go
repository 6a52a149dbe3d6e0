package fakemodel

import (
	"fmt"
	"io"
	"net/http"
)

// writeChat answers in OpenAI's chat completions.
func writeChat(w http.ResponseWriter, request Request, reply Reply) {
	message, finish := object{"role": "assistant", "content": reply.Text}, "stop"
	if reply.Command != "" {
		function := object{"name": "bash", "arguments": encode(object{"command": reply.Command})}
		message["tool_calls"] = []object{{"id": fmt.Sprint("call_", request.Turn), "type": "function", "function": function}}
		finish = "tool_calls"
	}
	_, _ = io.WriteString(w, encode(object{
		"id": fmt.Sprint("chatcmpl-", request.Turn), "object": "chat.completion", "created": 1, "model": request.Body["model"],
		"choices": []object{{"index": 0, "message": message, "finish_reason": finish}},
		"usage": object{
			"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
			"prompt_tokens_details": object{"cached_tokens": CachedTokens},
		},
	}))
}
