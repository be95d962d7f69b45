from pytest_defence.contracts import AdapterContract, assert_finding


class TestPerlCheck(AdapterContract):
    adapter = "perl-check"
    filename = "script.pl"
    good = "my $n = 1;\n"
    bad = "my $n = 1;\nmy $m = ;\n"
    line = 2
    comment = "# {}"

    def test_strict_mode_is_honoured(self, run_adapter):
        payloads = self.check(run_adapter, {"a.pl": "use strict;\n$n = 1;\n"})
        assert_finding(payloads["a.pl"], line=2)
