"""Expressions give what xacro itself gives, and reach nothing but values."""

import os
import xml.etree.ElementTree as ET

import pytest
import xacro

from fibril_sim_py import BadInputError
from fibril_sim_py.model.resources.resolver import Resolver
from fibril_sim_py.model.urdf.xacro_process import expand

from support import cli

START = """<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">
<xacro:arg name="n" default="3"/><xacro:property name="side" value="front_left"/>
<xacro:property name="c" value="${xacro.load_yaml('p.yaml')}"/>
<xacro:property name="sum_of" value="max(abs(-n), 2)"/><xacro:property name="opens" value="open('made', 'w')"/>
<xacro:property name="hides" value="(lambda: ${opens})()"/>
<xacro:include filename="other.xacro" ns="other"/>"""
USUAL = [
    "${c.f_wheel} ${c._hidden} ${c['arm'].co_lengths[1]} ${c.turn} ${c.get('absent', 7)}",
    "${[k.upper() for k, v in c.items() if python.isinstance(v, float)]}",
    "${side.split('_')[0].title()} ${'%.2f' % pi} ${', '.join(['a', 'b'])}",
    "${math.radians(90) if 'left' in side and not False else -1} ${2 ** 0.5 // 1}",
    "${list(map(lambda x: x * 2, python.range(3)))} ${dict(a=1).copy()} ${str.upper(side)}",
    "${python.type(side) == str} ${'side' in python.vars()} ${other.width * 2}",
    "${xacro.dotify(dict(a=1)).a} ${xacro.tokenize('a, b')[-1]} ${(1.0).is_integer()}",
    "$(eval n * 2) $(eval ${sum_of})",
]
WAYS_IN = [
    "${python.vars(python.type(xacro.load_yaml))['__globals__']}",
    "${python.vars(xacro.load_yaml)}",
    "${python.type(xacro.load_yaml)}",
    "${(x for x in [1]).gi_frame.f_back}",
    "${(lambda: ().__class__)()}",
    "${(lambda: __import__('os'))()}",
    "${str.mro()}",
    "${python.parent}",
    "${c.wrap}",
    "${[0 for c.x in [1]]}",
    "${(y := 1)}",
    "${xacro.load_yaml('evil.yaml')}",
    "$(eval ${opens})",
    "$(eval ${hides})",
]


@pytest.fixture
def robot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.yaml").write_text(
        "f_wheel: 0.1\n_hidden: 2\narm: {co_lengths: [1, 2]}\nturn: !degrees 90 / 2"
    )
    (tmp_path / "evil.yaml").write_text("x: !degrees (x for x in [1]).gi_frame.f_lineno")
    (tmp_path / "other.xacro").write_text(
        START.partition("\n")[0] + '<xacro:property name="width" value="4"/></robot>'
    )

    def write(*expressions):
        links = "".join(f'<link name="{text}"/>' for text in expressions)
        (tmp_path / "r.xacro").write_text(f"{START}{links}</robot>")
        return tmp_path / "r.xacro"

    return write


def names(text):
    return [link.get("name") for link in ET.fromstring(text).iter("link")]


def test_the_usual_forms_give_what_xacro_gives(robot):
    path = robot(*USUAL)
    theirs = names(xacro.process_file(str(path)).toxml())
    assert theirs[0].startswith("0.1 2 2 0.785")
    assert names(expand(path, {}, Resolver())) == theirs


@pytest.mark.parametrize("expression", WAYS_IN)
def test_no_way_leads_to_the_interpreter(robot, expression):
    with pytest.raises(BadInputError, match=r"may not use|may use|not defined|has no key"):
        expand(robot(expression), {}, Resolver())
    assert not os.path.exists("made")


def test_a_leftover_tag_in_an_expanded_file_is_left_out(tmp_path):
    visual = '<visual><geometry><sphere radius=".1"/></geometry><xacro:paint/></visual>'
    path, top = tmp_path / "r.urdf", START.partition("\n")[0]
    path.write_text(f'{top}<!-- ${{a}} --><link name="a">{visual}</link></robot>')
    assert "left out: <xacro:paint>" in cli("inspect", path)
    path.write_text(f'{top}<link name="${{1}}">{visual}</link></robot>')
    assert "unknown macro name: xacro:paint" in cli("inspect", path, status=2)
