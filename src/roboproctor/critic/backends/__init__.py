"""Answer the critic's queries with a model.

`backend` has the protocol for those who plug a model in. `base` has the asynchronous one beneath it, which
`chat` implements by rendering prompts and `adapter` by calling a `Backend`. `caller` adds the cache, retries
and the budget to either, and `registry` finds the one that `-m` names.
"""
