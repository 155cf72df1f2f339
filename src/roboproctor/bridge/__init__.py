"""All that needs both the exam and the critic, which never import each other."""
