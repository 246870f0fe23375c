"""Fills the templates of HTML pages, in which a user's text stays text."""

import functools

import jinja2

from ..errors import counted
from .wording import rounded


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.globals.update(counted=counted, rounded=rounded)
    return environment


def render(template: str, **values: object) -> str:
    """Fill a file of the `templates` folder. Every value is escaped."""
    return _templates().get_template(template).render(values)
