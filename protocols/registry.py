from protocols.chat import CHAT
from protocols.gemini import GEMINI
from protocols.messages import MESSAGES
from protocols.responses import RESPONSES

PROTOCOLS = {protocol.format: protocol for protocol in (CHAT, RESPONSES, MESSAGES, GEMINI)}
