"""The public benchmarks: their samplers, what is asked, and the published figures."""
