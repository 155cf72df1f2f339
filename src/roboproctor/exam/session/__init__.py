"""The protocol between an examinee and its scene: verbs, settings, clocks and the brief."""
