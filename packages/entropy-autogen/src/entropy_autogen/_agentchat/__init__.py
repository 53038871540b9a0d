"""AutoGen AgentChat: the package ``autogen_agentchat``."""
