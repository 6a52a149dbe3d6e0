version: 1
type: self-host
status: creating
error: the connection was reset
tool:
  id: tool-123
  status: Ready
  image_url: registry.example.com/tool:1
runtime:
  id: runtime-123
  name: galley-runtime-k3v7q2m4x6ab
  status: Creating
  tool_id: tool-123
  image_url: registry.example.com/runtime:1
  role_name: AgentKit_Runtime_Default_ServiceRole_abc2345
  backend: agentkit
  cloud: volcengine
  region: cn-shanghai
  client_token: ZJ5WQ3N7PXK2M4T6VBH2C7D3FA
created_role: AgentKit_Runtime_Default_ServiceRole_abc2345
created_at: "2026-08-25T09:00:00.000Z"
updated_at: "2026-08-25T09:05:00.000Z"
previous_runtimes:
  - id: runtime-122
    tool_id: tool-123
    backend: agentkit
    cloud: volcengine
    region: cn-beijing
