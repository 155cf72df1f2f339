"""Run the public benchmarks, with their own samplers, and set the results beside the published figures."""
