//! A briefing for an agent.
