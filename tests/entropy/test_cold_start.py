"""The first trials of a process all use everything for the first time at once."""

from processes import python


def test_nothing_is_imported_once_concurrent_trials_are_in_flight():
    said = python("""
        import sys
        from entropy import Case, LLMCall, Suite, record

        loaded = []

        def agent(text):
            loaded.append({name.partition(".")[0] for name in list(sys.modules)})
            record(LLMCall("gpt-4o", "", "", 9, 9))

        results = Suite(concurrency=2).run(agent, [Case("x")], trials=6)
        print(results["cost"] > 0, sorted(loaded[-1] - loaded[0] - sys.stdlib_module_names))
    """)
    assert said.stdout.strip() == "True []"


def test_no_model_is_built_by_two_trials_at_once():
    said = python("""
        import threading, time
        from pydantic import BaseModel
        from pydantic._internal import _model_construction
        from entropy import Case, LLMCall, Suite, ToolCall, record

        class Reply(BaseModel, defer_build=True):
            text: str

        build, building, overlaps = _model_construction.complete_model_class, threading.RLock(), []

        def slowly(model, *args, **kwargs):
            if not building.acquire(blocking=False):
                overlaps.append(model.__name__)
                building.acquire()
            try:
                time.sleep(0.05 * (threading.current_thread().name == "entropy-worker"))
                return build(model, *args, **kwargs)
            finally:
                building.release()

        _model_construction.complete_model_class = slowly
        together = threading.Barrier(8)

        def agent(text):
            together.wait()
            record(LLMCall("m"))
            record(ToolCall("t"))
            return Reply(text=text).text

        print(Suite(concurrency=8).run(agent, [Case("x", expected="x")], trials=8)["passed"], overlaps)
    """)
    assert said.stdout.strip() == "8 []"
