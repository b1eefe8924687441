# A provider's address, formats (the preferred first), key variable and quirks.
# `capabilities` holds for all of its formats, `by_format` for one.

openai:
  base_url: https://api.openai.com/v1
  key_variable: OPENAI_API_KEY
  formats: [openai_responses, openai_chat_completions]
  by_format:
    openai_chat_completions: {max_tokens_field: max_completion_tokens, late_instructions: true, replay_reasoning: false}
    openai_responses: {stored_state: true}

anthropic:
  base_url: https://api.anthropic.com
  key_variable: ANTHROPIC_API_KEY
  formats: [anthropic_messages]

gemini:
  base_url: https://generativelanguage.googleapis.com
  key_variable: GEMINI_API_KEY
  formats: [gemini_generate_content]

ollama:
  base_url: http://localhost:11434/v1
  formats: [openai_chat_completions, openai_responses, anthropic_messages]
  capabilities: {forced_choice: false, tool_forms: false}
