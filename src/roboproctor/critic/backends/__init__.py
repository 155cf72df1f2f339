"""Models behind one small interface: hosted ones through pydantic-ai, open ones in process."""
