use kakehi_testkit::{Home, Program};

#[test]
fn bash_completes_commands_and_their_options() {
    let home = Home::new(env!("CARGO_BIN_EXE_kakehi"));
    let script = home.run("completions bash").success().stdout;
    let complete = |words: &str| {
        let ask = format!(
            "COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _kakehi kakehi \"${{COMP_WORDS[COMP_CWORD]}}\" \"${{COMP_WORDS[COMP_CWORD - 1]}}\"
             echo \"${{COMPREPLY[@]}}\""
        );
        Program::new("bash")
            .stdin(format!("{script}\n{ask}\n"))
            .run()
            .success()
            .stdout
    };
    assert_eq!(complete("kakehi veri"), "verify\n");
    assert_eq!(complete("kakehi sync --tri"), "--trial\n");
}
