"""The hook by which notebooks show refdp's objects: the one place that imports upward, and lazily."""


class Shown:
    def _repr_html_(self) -> str:
        from refdp.display.notebook import html

        return html(self)
