# A provider's address, formats (the preferred first), key variable and quirks. docs/providers.md explains each field.
# `capabilities` holds for all of its formats, `by_format` for one, and `by_model` for some of its models.

# The makers of the protocols

openai:
  base_url: https://api.openai.com/v1
  key_variable: OPENAI_API_KEY
  formats: [openai_responses, openai_chat_completions]
  capabilities: &maker {tools: true, parallel_calls: true, strict_tools: true, output_schema: true, caching: true}
  by_format: &openai_formats
    openai_chat_completions: {max_tokens_field: max_completion_tokens, late_instructions: true, replay_reasoning: false}
    openai_responses: {stored_state: true, hosted_tools: true}

anthropic:
  base_url: https://api.anthropic.com
  key_variable: ANTHROPIC_API_KEY
  formats: [anthropic_messages]
  embeddings: false
  capabilities: {<<: *maker, hosted_tools: true, images: true, files: true}

gemini:
  base_url: https://generativelanguage.googleapis.com
  key_variable: GEMINI_API_KEY
  formats: [gemini_generate_content]
  embeddings: /v1beta/openai/embeddings
  capabilities: &gemini {<<: *maker, hosted_tools: true, json_mode: true, images: true, files: true}

# Clouds

azure:
  base_url: https://{project}.openai.azure.com/openai/v1
  key_variable: AZURE_OPENAI_API_KEY
  key_optional: true
  access: azure
  formats: [openai_responses, openai_chat_completions]
  paths: {openai_responses: /openai/v1, openai_chat_completions: /openai/v1}
  lists_models: false  # it lists what could be deployed, not the deployments that requests name
  capabilities: *maker
  by_format: *openai_formats

bedrock:
  base_url: https://bedrock-runtime.{region}.amazonaws.com
  key_variable: AWS_BEARER_TOKEN_BEDROCK
  key_optional: true
  access: bedrock
  needs: [region]
  formats: [anthropic_messages]
  lists_models: false
  embeddings: false
  capabilities: {tools: true, tool_forms: false, parallel_calls: true, caching: true, images: true, files: true}

bedrock-mantle:
  base_url: https://bedrock-mantle.{region}.api.aws
  key_variable: AWS_BEARER_TOKEN_BEDROCK
  key_optional: true
  access: bedrock-mantle
  needs: [region]
  formats: [anthropic_messages, openai_responses, openai_chat_completions]
  paths: {anthropic_messages: /anthropic, openai_responses: /openai/v1, openai_chat_completions: /openai/v1}
  models: {anthropic_messages: claude, openai_responses: &not_claude '^(?!.*claude)', openai_chat_completions: *not_claude}
  lists_models: false
  embeddings: false

vertex:
  base_url: https://{region}-aiplatform.googleapis.com
  regional_urls:
    global: https://aiplatform.googleapis.com
    us: https://aiplatform.us.rep.googleapis.com
    eu: https://aiplatform.eu.rep.googleapis.com
  access: vertex
  needs: [region, project]
  formats: [gemini_generate_content, anthropic_messages]
  models: {anthropic_messages: claude, gemini_generate_content: *not_claude}
  lists_models: false
  embeddings: false
  by_format:
    gemini_generate_content: {<<: *gemini, rejected_fields: [store, cacheControl]}
    anthropic_messages: {tools: true, parallel_calls: true, caching: true, images: true, files: true}

# Compatible services

cerebras:
  base_url: https://api.cerebras.ai/v1
  key_variable: CEREBRAS_API_KEY
  formats: [openai_chat_completions]
  embeddings: false
  capabilities:
    tool_forms: false
    replay_reasoning: false
    max_tokens_field: max_completion_tokens
    rejected_fields: [store, verbosity]

dashscope:
  base_url: https://dashscope-intl.aliyuncs.com/compatible-mode/v1
  key_variable: DASHSCOPE_API_KEY
  formats: [openai_chat_completions, openai_responses, anthropic_messages]
  paths: {anthropic_messages: /apps/anthropic}
  capabilities: {tool_forms: false}
  by_format:
    openai_chat_completions:
      {reasoning: effort, efforts: [], reasoning_switch: enable_thinking, forced_choice: false, developer_role: false}

deepseek:
  base_url: https://api.deepseek.com
  key_variable: DEEPSEEK_API_KEY
  formats: [openai_chat_completions, openai_responses, anthropic_messages]
  paths: {anthropic_messages: /anthropic}
  embeddings: false
  capabilities:
    tools: true
    tool_forms: false
    forced_choice: false  # not while it thinks, which it does unasked
    files: false
    caching: true
    reasons_by_default: true
    efforts: [low, high, max]
    sampling: without_reasoning
  by_format:
    openai_chat_completions:
      reasoning: effort
      reasoning_switch: thinking
      json_mode: true
      output_schema: false
      strict_tools: false  # only at its beta address
      developer_role: false
      rejected_fields: [max_completion_tokens]
    openai_responses: {reasoning: effort}
    anthropic_messages:
      reasoning: budget  # it heeds only the effort that goes with the budget
      output_schema: false
      strict_tools: false
      parallel_switch: false
      rejected_fields: [top_k, mcp_servers, container, service_tier, "messages[].content[].is_error"]

fireworks:
  base_url: https://api.fireworks.ai/inference/v1
  key_variable: FIREWORKS_API_KEY
  access: bearer
  formats: [openai_chat_completions, anthropic_messages]
  capabilities: {tool_forms: false}
  by_format:
    anthropic_messages: {hosted_tools: false}

groq:
  base_url: https://api.groq.com/openai/v1
  key_variable: GROQ_API_KEY
  formats: [openai_chat_completions, openai_responses]
  embeddings: false
  capabilities: {tool_forms: false}
  by_format:
    openai_chat_completions:
      replay_reasoning: false
      max_tokens_field: max_completion_tokens
      rejected_fields:
        [logprobs, top_logprobs, logit_bias, "n", "messages[].name", prompt_cache_key, verbosity, store, metadata]
    openai_responses:
      rejected_fields: [store, include, truncation, safety_identifier, prompt_cache_key]

minimax:
  base_url: https://api.minimax.io/v1
  key_variable: MINIMAX_API_KEY
  formats: [anthropic_messages, openai_chat_completions]
  paths: {anthropic_messages: /anthropic}
  embeddings: false
  capabilities: {tool_forms: false, files: false, stop: false}
  by_format:
    openai_chat_completions:
      reasoning_split: true
      developer_role: false
      rejected_fields: [presence_penalty, frequency_penalty, logit_bias, "n"]
    anthropic_messages: {rejected_fields: [top_k, mcp_servers, context_management, container]}

mistral:
  base_url: https://api.mistral.ai/v1
  key_variable: MISTRAL_API_KEY
  formats: [openai_chat_completions]
  capabilities:
    tool_forms: false
    call_ids: nine_alphanumerics
    reasoning_in_content: true
    user_after_results: false
    developer_role: false
    late_instructions: false
    rejected_fields:
      - max_completion_tokens
      - stream_options
      - seed
      - user
      - safety_identifier
      - store
      - verbosity
      - logit_bias
      - logprobs
      - top_logprobs
  by_model:
    - {model: '^mistral-(small-(latest|2603)|medium-3-5)', capabilities: {reasoning: effort, efforts: [high]}}

moonshot:
  base_url: https://api.moonshot.ai/v1
  key_variable: MOONSHOT_API_KEY
  access: bearer
  formats: [openai_chat_completions, openai_responses, anthropic_messages]
  paths: {anthropic_messages: /anthropic}
  embeddings: false
  capabilities: {tool_forms: false, forced_choice: false, sampling: never}
  by_format:
    openai_chat_completions: {developer_role: false}
  by_model:
    - model: '^kimi-k2\.[5-7]'
      formats: &chat [openai_chat_completions]
      capabilities: {reasoning: effort, efforts: [], reasons_by_default: true, reasoning_switch: thinking}
    - {model: '^kimi-k2\.7', formats: *chat, capabilities: {reasoning_off: never}}
    - model: '^kimi-k3'
      formats: *chat
      capabilities: {reasoning: effort, efforts: [low, high, max], reasons_by_default: true, reasoning_off: never}

openrouter:
  base_url: https://openrouter.ai/api/v1
  key_variable: OPENROUTER_API_KEY
  access: bearer
  formats: [openai_chat_completions, openai_responses, anthropic_messages]

together:
  base_url: https://api.together.ai/v1
  key_variable: TOGETHER_API_KEY
  formats: [openai_chat_completions]
  capabilities: {tool_forms: false}

xai:
  base_url: https://api.x.ai/v1
  key_variable: XAI_API_KEY
  formats: [openai_responses, openai_chat_completions]
  capabilities: {tools: true, tool_forms: false, caching: true}
  by_format:
    openai_chat_completions: {stop: false, rejected_fields: [presence_penalty, frequency_penalty, logprobs, top_logprobs]}
    openai_responses: {hosted_tools: true, rejected_fields: [top_logprobs]}

zai:
  base_url: https://api.z.ai/api/paas/v4
  key_variable: ZAI_API_KEY
  access: bearer
  formats: [openai_chat_completions, anthropic_messages]
  paths: {anthropic_messages: /api/anthropic}
  capabilities: {tool_forms: false}
  by_format:
    openai_chat_completions:
      reasoning: effort
      efforts: []
      reasons_by_default: true
      reasoning_switch: thinking
      forced_choice: false
      output_schema: false
      developer_role: false
      rejected_fields: [max_completion_tokens]
  by_model:
    - {model: '^glm-5\.2', formats: *chat, capabilities: {efforts: [high, max]}}
    - {model: '^glm-5\.3', formats: *chat, capabilities: {efforts: [low, high, max], reasoning_off: never}}

# Your own servers

llamacpp:
  base_url: http://localhost:8080/v1
  formats: &all_three [openai_chat_completions, openai_responses, anthropic_messages]
  capabilities: {tool_forms: false, hosted_tools: false, named_choice: false}

lmstudio:
  base_url: http://localhost:1234/v1
  formats: *all_three
  capabilities: {tool_forms: false, named_choice: false}

ollama:
  base_url: http://localhost:11434/v1
  access: bearer
  formats: *all_three
  capabilities: {tool_forms: false, hosted_tools: false, forced_choice: false, none_choice: false}
  by_format:
    openai_chat_completions: {files: false, rejected_fields: [max_completion_tokens, logit_bias, "n"]}
    anthropic_messages: {files: false, parallel_switch: false, rejected_fields: [metadata]}

vllm:
  base_url: http://localhost:8000/v1
  key_variable: VLLM_API_KEY
  key_optional: true
  access: bearer
  formats: *all_three
  capabilities: {tool_forms: false}
