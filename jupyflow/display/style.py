"""The look that all HTML views share.

Text takes its colour from the page, and lines and tints are translucent, so the views suit a
light or a dark page whether or not it defines any theme variable.
"""

from html import escape

ACCENT = "var(--jp-content-link-color,var(--vscode-textLink-foreground,#2b7fd4))"

# The doubled class outweighs the rules that JupyterLab has for every table in an output.
CSS = f"""
.jf{{--a:{ACCENT};--e:color-mix(in srgb,#f0382b 78%,currentColor);--l:#8883;
--m:color-mix(in srgb,currentColor 64%,transparent);line-height:1.45;
font-size:var(--jp-ui-font-size1,13px);font-family:var(--jp-ui-font-family,system-ui,sans-serif)}}
.jf .jf-title{{margin:2px 0 4px}}
.jf .jf-title b{{font-weight:600;margin-right:.3em}}
.jf .jf-grid{{overflow-x:auto}}
.jf.jf table{{border-collapse:collapse;border:0;margin:0;width:auto;table-layout:auto;
color:inherit;font-size:inherit;font-variant-numeric:tabular-nums}}
.jf.jf.jf tr{{background:none;border:0}}
.jf.jf.jf tbody tr:hover{{background:#8881}}
.jf.jf th,.jf.jf td{{padding:3px 12px;border:0;border-bottom:1px solid var(--l);max-width:none;
text-align:left;vertical-align:middle;white-space:pre;line-height:inherit}}
.jf.jf th{{font-weight:600;border-bottom-color:#8889}}
.jf.jf .jf-n{{text-align:right}}
.jf [data-pad]:after{{content:attr(data-pad);visibility:hidden}}
.jf.jf .jf-key{{background:#3b8eea14}}
.jf.jf th.jf-key{{color:var(--a)}}
.jf.jf .jf-plain{{color:var(--m)}}
.jf.jf .jf-name{{font-weight:600}}
.jf.jf .jf-gap td{{color:var(--m);font-size:.9em;text-align:center}}
.jf.jf img{{display:inline-block;vertical-align:middle;margin:2px 10px 2px 0;border-radius:3px;
max-width:none;box-shadow:0 0 0 1px var(--l)}}
.jf.jf img.jf-line{{box-shadow:none}}
.jf.jf small,.jf .jf-foot{{color:var(--m);font-size:.9em}}
.jf .jf-foot{{margin-top:5px}}
.jf .jf-note,.jf .jf-box{{margin:6px 0 0;padding:3px 10px;border-left:3px solid #8886;
border-radius:2px;background:#8881;max-width:60em;overflow-wrap:anywhere}}
.jf .jf-note,.jf .jf-message{{white-space:pre-wrap}}
.jf .jf-problem{{border-color:var(--e);background:#f0382b12}}
.jf .jf-problem>summary>b,.jf .jf-problem>b{{color:var(--e);font-weight:600}}
.jf summary{{cursor:pointer;display:list-item}}
.jf .jf-box .jf-grid{{margin:2px 0 6px}}
.jf .jf-row{{margin:0 .8em;color:var(--a);white-space:pre-wrap}}
.jf.jf pre{{margin:6px 0;padding:0;max-height:24em;overflow:auto;background:none;color:inherit;
white-space:pre;font-size:.92em;line-height:1.4}}
""".replace("\n", "")


def page(title: str, subtitle: str, body: str, footer: str = "") -> str:
    """Wrap a view's HTML body with its style, and with a title and a footer given as text."""
    name = f"<b>{escape(title)}</b> " if title else ""
    rest = f"<small>{escape(subtitle)}</small>" if subtitle else ""
    head = f'<div class="jf-title">{name}{rest}</div>' if name or rest else ""
    foot = f'<div class="jf-foot">{escape(footer)}</div>' if footer else ""
    # MathJax would take text between two dollar signs for a formula.
    classes = "jf mathjax_ignore tex2jax_ignore"
    html = f'<div class="{classes}"><style>{CSS}</style>{head}{body}{foot}</div>'
    # An undecodable file name in a message would keep the notebook from being saved.
    return html.encode("utf-8", "backslashreplace").decode()
