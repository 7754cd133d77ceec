//! `quipu repl`, fed from a pipe.

use crate::{Scratch, assert_has};

#[test]
fn commands_change_how_statements_run() {
    let scratch = Scratch::with_database();
    let input = ":format csv\n:param a=2\n:param b => \"x\"\n:timing on\nRETURN $a * 2 AS a,\n  $b AS b;\n:param\nRETURN 3 AS last";
    let run = scratch.feed(&["repl"], input);
    assert_eq!(
        (run.code, run.stdout.as_str()),
        (0, "a,b\n4,x\n$a = 2\n$b = 'x'\nlast\n3\n")
    );
    assert_eq!(run.stderr.matches("time: ").count(), 2);
}

#[test]
fn help_and_schema_describe_the_shell_and_the_graph() {
    let run = Scratch::with_database().feed(&["repl"], ":help\n:schema\nexit;\nRETURN 'unread';");
    for part in [
        ":rollback",
        "ThreatActor -> Malware; inverse isUsedBy",
        "A named operation",
    ] {
        assert_has(&run.stdout, part);
    }
    assert!(!run.stdout.contains("unread"));
}

#[test]
fn only_a_whole_transaction_is_committed() {
    let scratch = Scratch::with_database();
    let tool = |name| format!("CREATE (:Tool {{name: '{name}'}});");
    let lines = [
        ":begin",
        &tool("undone"),
        ":rollback",
        ":begin",
        &tool("before"),
        "RETURN 1 / 0;",
        &tool("after"),
        ":commit",
        ":begin",
        &tool("kept"),
        ":commit",
        ":begin",
        &tool("open"),
    ];
    let run = scratch.feed(&["repl"], &lines.join("\n"));
    assert_eq!(run.code, 1);
    assert_has(&run.stderr, "(line 6, ");
    assert_has(&run.stderr, "the open transaction was rolled back");
    assert_eq!(scratch.rows("MATCH (t:Tool) RETURN t.name"), ["kept"]);
}

#[test]
fn questions_see_the_open_transaction_and_keep_the_format() {
    let input = ":format csv\n:param day => date('2024-02-03')\nRETURN $day.month AS m;\n:begin\n\
        CREATE (:Tool {name: 'Net Cat'});\n:lookup 'net cat'\n:rollback\n:show net cat\n:why";
    let run = Scratch::with_database().feed(&["repl"], input);
    assert_has(&run.stdout, "m\n2\n");
    assert_has(&run.stdout, "net cat,true,Tool,Net Cat");
    assert_has(&run.stderr, "no entity named net cat");
    assert_has(&run.stderr, "Usage: why");
}
