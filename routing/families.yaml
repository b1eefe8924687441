# What a protocol and a family of models can do. Every rule that matches applies, in order.
# `formats` limits a rule to those formats; `model` is a regular expression searched for in the upstream model's name.

# Protocols
- formats: [openai_chat_completions]
  capabilities: {video: false, media_in_results: false, stored_state: false}
- formats: [openai_responses]
  capabilities: {video: false, stop: false, late_instructions: true}
- formats: [anthropic_messages]
  capabilities: {audio: false, video: false, json_mode: false, stored_state: false, sampling: without_reasoning}
- formats: [gemini_generate_content]
  capabilities: {late_instructions: false, parallel_switch: false, call_signatures: true, stored_state: false}

# OpenAI
- model: '\b(gpt-3\.5|gpt-4|chatgpt-4o)'
  capabilities: {reasoning: none}
- model: '\bgpt-4o'
  capabilities: {max_output_tokens: 16384}
- model: '\bgpt-4\.1'
  capabilities: {max_output_tokens: 32768}
- model: '(^|/)o[134]\b|\bgpt-[5-9]'
  formats: [openai_chat_completions, openai_responses]
  capabilities:
    reasoning: effort
    reasoning_off: never
    reasons_by_default: true
    sampling: without_reasoning
    stop: false
    max_tokens_field: max_completion_tokens
- model: '\bgpt-5($|-)'
  capabilities: {efforts: [minimal, low, medium, high]}
- model: '\bgpt-(5\.\d|[6-9])'
  capabilities: {reasoning_off: "off"}
- model: '\bgpt-5\.[1-4]'
  capabilities: {reasons_by_default: false}
- model: '\bgpt-(5\.[2-9]|[6-9])'
  capabilities: {efforts: [low, medium, high, xhigh]}
- model: '\bgpt-(5\.[6-9]|[6-9])'
  capabilities: {efforts: [low, medium, high, xhigh, max]}
- model: '\bgpt-(5\.[4-9]|[6-9])'
  formats: [openai_chat_completions]
  capabilities: {reasoning_with_tools: false}

# Anthropic: the newest behaviour first, then what older models lack
- model: 'claude-([a-z]+-)?\d'
  formats: [anthropic_messages]
  capabilities:
    reasoning: adaptive
    efforts: [low, medium, high, xhigh, max]
    sampling: never
    prefill: false
    max_output_tokens: 128000
- model: 'claude-([a-z]+-4(?![-.][89]\b)|3)'
  formats: [anthropic_messages]
  capabilities: {late_instructions: false}
- model: 'claude-[a-z]+-4[-.]6\b'
  formats: [anthropic_messages]
  capabilities:
    reasoning: adaptive_or_budget
    efforts: [low, medium, high, max]
    sampling: without_reasoning
    temperature_with_top_p: false
- model: 'claude-([a-z]+-4(?![-.][6-9]\b)|3)'
  formats: [anthropic_messages]
  capabilities:
    reasoning: budget
    efforts: []
    sampling: without_reasoning
    temperature_with_top_p: false
    prefill: true
    max_output_tokens: 64000
- model: 'claude-opus-4[-.]5\b'
  formats: [anthropic_messages]
  capabilities: {efforts: [low, medium, high]}
- model: 'claude-opus-4(?![-.][5-9]\b)'
  formats: [anthropic_messages]
  capabilities: {max_output_tokens: 32000}
- model: 'claude-3(?![-.]7)'
  formats: [anthropic_messages]
  capabilities: {reasoning: none, max_output_tokens: 4096}
- model: 'claude-(opus-5[-.][5-9]\b|(fable|mythos)-5[-.][1-9]\b)'
  formats: [anthropic_messages]
  capabilities: {forced_choice: false, reasoning_off: never}
- model: 'claude-sonnet-5[-.][5-9]\b'
  formats: [anthropic_messages]
  capabilities: {forced_choice: false, reasoning_off: between_tools}

# Google
- model: 'gemini-[12]'
  formats: [gemini_generate_content]
  capabilities: {reasoning: none, call_signatures: false, media_in_results: false, output_with_tools: false}
- model: 'gemini-(1|2\.0)'
  formats: [gemini_generate_content]
  capabilities: {max_output_tokens: 8192}
- model: 'gemini-(2\.5|3)'
  formats: [gemini_generate_content]
  capabilities: {max_output_tokens: 65536}
- model: 'gemini-2\.5-flash-lite'
  formats: [gemini_generate_content]
  capabilities: {max_output_tokens: 65535}
- model: 'gemini-2\.5'
  formats: [gemini_generate_content]
  capabilities: {reasoning: budget, efforts: [], max_reasoning_budget: 24576}
- model: 'gemini-2\.5-pro'
  formats: [gemini_generate_content]
  capabilities: {reasoning_off: never, max_reasoning_budget: 32768}
- model: 'gemini-[3-9]'
  formats: [gemini_generate_content]
  capabilities: {reasoning: level, reasoning_off: never}
- model: 'gemini-3-pro'
  formats: [gemini_generate_content]
  capabilities: {efforts: [low, high]}
- model: 'gemini-3(\.[1-5])?-flash'
  formats: [gemini_generate_content]
  capabilities: {efforts: [minimal, low, medium, high]}
- model: 'gemini-(3\.[6-9]|[4-9])'
  formats: [gemini_generate_content]
  capabilities: {sampling: never, prefill: false}
