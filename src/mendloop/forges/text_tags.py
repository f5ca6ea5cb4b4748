"""HTML's elements, by what a forge does with them."""

import re


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


# Both forges show these tags as they are written.
ESCAPED = _names("script style")
# Gitea's sanitiser drops what the first row holds. A browser shows nothing of the second, nor GitHub of a picture.
HIDING = _names("""
    iframe noembed noframes noscript nostyle object title
    svg video rp mphantom annotation picture
""")
# GitHub shows these tags as they are written, while Gitea reads no tag in them but their own end.
RAW_TEXT = _names("iframe noembed noframes noscript plaintext textarea title xmp")
VOID = _names("area base br col embed hr img input keygen link meta param source track wbr")
# These end a paragraph, or keep an end tag from reaching what opened before them.
STRUCTURAL = RAW_TEXT | _names("""
    address applet article aside blockquote button caption center colgroup dd desc details dialog dir div dl dt
    fieldset figcaption figure footer foreignobject form h1 h2 h3 h4 h5 h6 header hgroup hr li listing main marquee
    math menu mi mn mo ms mtext nav object ol p pre search section select summary table tbody td template tfoot th
    thead tr ul
""")
_OTHERS = _names("""
    a abbr audio b bdi bdo big body canvas cite code data datalist del dfn em font frame frameset head html i ins kbd
    label legend map mark meter optgroup option output path progress q rt ruby s samp slot small span strike strong
    sub sup time tt u var
""")
ELEMENTS = ESCAPED | HIDING | VOID | STRUCTURAL | _OTHERS


def tag_name(tag: str) -> str:
    """Return a tag's name in lower case, with the slash if it is a closing tag."""
    return (tag[1] + re.split(r"[ \t\n/>]", tag[2:], maxsplit=1)[0]).lower()
