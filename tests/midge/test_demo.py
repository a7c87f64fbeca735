import ast
import inspect

import midge


def test_the_demo_scores_every_job_through_the_virtual_board(midge_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, _ = midge_cli("demo")
    assert status == 0
    assert all(f"\n{job}: " in out for job in ("markers", "intruders", "ttc", "corners"))
    assert (tmp_path / "midge-demo.html").read_text().count('"title":"intruders"') > 50
    scores = {score.job: score for score in midge.demo()}
    assert scores["corners"].checked == 20
    assert float(scores["corners"].figures["within 3 px of a true corner"].rstrip("%")) > 90


def test_every_public_name_loads():
    assert all(getattr(midge, name) is not None for name in midge.__all__)
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(midge))) if isinstance(node, ast.ImportFrom)]
    assert midge.__all__ == [each.name for node in imports for each in node.names if each.asname]
