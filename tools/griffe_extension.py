"""Adjust what the API reference reads from the source, where reading it without running it would mislead."""

import importlib

import griffe


class Reference(griffe.Extension):
    """Finds lazy exports, describes blocking wrappers, and hides members that have nothing to add."""

    def on_module_members(self, *, mod: griffe.Module, **_) -> None:
        """Import a module to read its `__all__`, if that is computed."""
        if "__all__" in mod.members and not mod.exports:
            mod.exports = list(importlib.import_module(mod.path).__all__)

    def on_attribute_instance(self, *, attr: griffe.Attribute, **_) -> None:
        """Replace `score = blocking(ascore)` by a function with the signature and docstring of `ascore`."""
        call = attr.value
        if isinstance(call, griffe.ExprCall) and str(call.function) == "blocking":
            wrapped = attr.parent.members[str(call.arguments[0])]
            function = griffe.Function(
                attr.name,
                parameters=wrapped.parameters,
                returns=wrapped.returns,
                lineno=attr.lineno,
                endlineno=attr.endlineno,
                docstring=wrapped.docstring,
            )
            attr.parent.set_member(attr.name, function)
            wrapped.docstring = griffe.Docstring(
                f"The async form of [`{attr.name}`][{function.path}].", parent=wrapped
            )

    def on_class(self, *, cls: griffe.Class, **_) -> None:
        """Drop undocumented special methods, and attributes that only the class's docstring describes."""
        sections = []
        if cls.docstring:  # Parsed before any attribute goes, since their types are read from them.
            sections = cls.docstring.parsed = cls.docstring.parse(warnings=False)
        kinds = (griffe.DocstringSectionKind.attributes, griffe.DocstringSectionKind.parameters)
        described = {item.name for section in sections if section.kind in kinds for item in section.value}
        for name, member in list(cls.members.items()):
            if member.is_alias or member.docstring or name == "__init__":
                continue
            if member.is_special or (member.is_attribute and name in described):
                cls.del_member(name)
