//! Tests that secrets are masked in command lines and metadata. Every secret here is made up.

use proptest::prelude::*;
use rankscope_model::record::{Metadata, Record};
use rankscope_model::secrets::{MASK, Secrets, mask_command};

/// Returns a command line whose arguments are given with `|` between them.
fn command(arguments: &str) -> Vec<String> {
    ["./solver"].into_iter().chain(arguments.split('|')).map(String::from).collect()
}

/// Returns `template` without the marks `«` and `»`, and again with a mask in place of each `«secret»`.
fn plain_and_masked(template: &str) -> (String, String) {
    let pieces: Vec<_> = template.split(['«', '»']).collect();
    let masked = pieces.iter().enumerate().map(|(index, &piece)| if index % 2 == 0 { piece } else { MASK });
    (pieces.concat(), masked.collect())
}

/// Asserts that exactly the `«secrets»` are masked, and that masking twice changes nothing. Each line is one
/// command, and a pilcrow stands for a line end within it.
fn assert_masks(templates: &str) {
    let mut wrong = Vec::new();
    for template in templates.trim().lines().map(str::trim) {
        let (plain, expected) = plain_and_masked(&template.replace('¶', "\n"));
        let masked = mask_command(&command(&plain));
        if masked != command(&expected) || mask_command(&masked) != masked {
            wrong.push(format!("{template}  gave  {}", masked[1..].join("|")));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn secret_values_of_options_and_variables_are_masked() {
    assert_masks(
        r#"
        --password=«x»|--steps|10
        --password=«two words; "quoted"»|in.dat
        --password|«x»|in.dat
        --password|«-Xy7»|--PASSWD|«pässwörd»|--passphrase|«/starts/like/a/path»
        --password|«-hunter»|--steps|10
        --password|«db_secret»|in.dat
        --password|=|«x»|/password:«y»|--use-token=«z»
        -token|«1234»|--auth-token|«abc»|--hf_token=«abc»
        --api-key|«k»|--apikey=«k»|--apiKey|«k»|--APIKey|«k»|--license-key|«12»
        --key|«hunter2»|--pass|«opensesame»|--pw=«123456»|--credentials|«me:x»
        env|PGPASSWORD=«x»|AWS_SECRET_ACCESS_KEY=«a/b+c»|WANDB_KEY=«0a1b»|TOKEN_GITHUB=«abc»|N=4
        DB_PASSWORD_PROD=«x»|SECRET_KEY_BASE=«x»|API_KEY_2=«x»|MYSQL_PWD=«x»
        -Dpassword=«x»|-Ddb.password=«x»|-Dkey=«x»|-Djavax.net.ssl.keyStorePassword=«x»|-Dn=3
        --db.userPassword|«x»|+s3.secretKey=«x»|--clientSecret=«x»
        --env=TOKEN=«a b»|--conf|spark.hadoop.fs.s3a.secret.key=«x»
        -in|in.lj|-var|password|«x»|-v|token|«-abc»|-var|steps|100
        set|aws_secret_access_key|«x»|password|«y»
        -u|me:«x»|--user=me@site:«y»|-ume:«z»
        sshpass|-p|«x»|ssh|-p|22
        --authkey=«x»|--licensekey|«y»|--adminpass=«z»|DBPWD=«w»|--monkey=a|--bypass=b
        mysql|-p«x»|db
        --token|«s3cr3t»|again-s3cr3ts|--copy|«s3cr3t»
        "#,
    );
}

#[test]
fn secrets_in_urls_connection_strings_headers_and_json_are_masked() {
    assert_masks(
        r#"
        --db=postgres://me:«p@ss»@db:5432/runs
        s3://id:«ab/cd+ef»@bucket/in.h5|redis://:«x»@cache
        https://«0123456789abcdef01234567»@git.example/repo
        https://x-access-token:«abc»@git.example/repo
        https://data.example/in?rows=3&token=«abc»&format=h5
        https://data.example/in?key=«12»&X-Amz-Signature=«ab%2F»&sig=«z»#top
        https://hooks.slack.com/services/«T0/B0/xyz»
        me:«x»@tcp(db:3306)/runs|jdbc:oracle:thin:scott/«tiger»@db
        Server=db;User Id=me;Password=«two words»;Timeout=3
        Server=db; Password=«two words»; Timeout=3
        Driver=x;PWD={«a;b»};Port=1
        Protocol=https;AccountKey=«ab/c==»;Suffix=core
        host=db password=«x» dbname=runs|host=db password = '«a b»' port=1
        -o|user=me,password=«x»,ro
        -H|Authorization: Bearer «abc.def»|-H|Accept: text/csv
        --header=Authorization: Basic «bWU6eA==»|-H|X-Api-Key: «abc»|-H|Cookie: «a=b; c=d»
        {"user": "me", "password": "«a \" b»", "n": 4}
        {"db":{"apiKey":"«x»","token":«12345»},"secrets":[«"a","b"»]}
        {\"password\": \"«a b»\", \"n\": 4}
        "#,
    );
}

#[test]
fn secrets_in_quoted_commands_are_masked() {
    assert_masks(
        r#"
        bash|-c|./solver --password «x» --steps 10
        bash|-c|PASSWORD=«x» ./solver --token="«a b»" in.dat
        bash|-c|export TOKEN='«a b»'; lmp -var secret «x» -in in.lj
        bash|-c|./solver --password=«'it'\''s'» in.dat
        bash|-c|./solver --password «a\ b» --token \¶  «x» in.dat
        sh|-c|curl -u me:«x» -H 'Authorization: Bearer «y»' -d 'n=1' url
        sh|-c|ssh host "./solver --password '«a b»' --n 2"
        python|-c|connect(user='me', password='«x»', port=5)
        python|-c|os.environ["API_KEY"] = "«x»"; main()
        python|-c|run(['solver', '--token', '«x»', '--n', '2'])
        python|-c|system("solver --token «x»")
        "#,
    );
}

#[test]
fn tokens_and_keys_are_recognised_by_their_format() {
    // The tokens are assembled here, so that no secret scanner takes this file for a leak.
    let random = "a1B2c3D4e5F6g7H8i9J0";
    for prefix in ["ghp_", "github_pat_", "glpat-", "xoxb-1-", "AKIA", "hf_", "sk-proj-", "eyJhbGciOiJ9.e30."]
    {
        assert_masks(&format!("«{prefix}{random}»|--with=«{prefix}{random}0»,fast"));
    }
    let label = "RSA PRIVATE KEY";
    assert_masks(&format!("-----BEGIN {label}-----«¶{random}¶{random}¶»-----END {label}-----|in.dat"));
    assert_masks(&format!("--pem=-----BEGIN {label}-----«¶{random}»"));
}

#[test]
fn ordinary_arguments_stay_readable() {
    assert_masks(
        r#"
        --keyframes|10|--passes|3|--max-tokens|512|--key-file|path|-p|4|-u|3|--pass|2
        --password-file|pw|--token-path=t|--secret-name|db|--password-stdin|in|--no-password|in
        --password|--verbose|--token|-v|--use-token|true|--auth|none|--password=
        --key|./tls/server|--key|id.pem|--credentials=/etc/gcp|PWD=/home/me|--low-pass|2000
        --tokenizer|gpt2|--eos-token|</s>|--pad_token_id|0|--token-budget|4096|--sort-key|time
        --bypass|cache|--compass|north|--monkey|3000|--author|me|--pin|cores|--keys|a,b
        --commit|591800d3c1f0e4a7b2d95c86e1f3a4b5c6d7e8f9|123e4567-e89b-12d3-a456-426614174000
        /scratch/secret/password.txt|secret.txt|in|PATH=/opt/token:/bin|key::value|token|ring
        https://data.example:8080/a@b?rows=3|ssh://git@git.example/repo|me@host:/data|http://[::1]:80/a@b
        image:1.2@sha256:0123|hdf5@1.14|--user|1000:1000|-u|0:1|-u|http://host/a|12:30
        sk-learn-benchmark-results-2|hf_energy_convergence.dat|ASIA_monsoon_2020_run_1
        -var|seed|12345|-ksp_type|cg|-pc_type|gamg|-Dthreads=4|{"steps": 10, "name": "a"}
        bash|-c|PASSWORD= ./solver -n 4 && echo "it's done"
        mysql|-p|runs
        "#,
    );
}

#[test]
fn metadata_has_its_own_secrets_and_those_of_the_command_line_masked() {
    let secrets = Secrets::in_command(&command("--password|open sesame|--key|pressure"));
    for (key, template) in [
        ("argv[2]", "«open sesame»"),
        ("Command Line", "./solver --password «open sesame» --steps 3"),
        ("DB password", "«x»"),
        ("input", "https://me:«x»@data.example/in"),
        ("field", "pressure"),
        ("pattern", "a token ring"),
    ] {
        let [mut record, expected] = <[String; 2]>::from(plain_and_masked(template))
            .map(|value| Record::Metadata(Metadata { rank: 0, key: key.into(), value }));
        secrets.mask_record(&mut record);
        assert_eq!(record, expected);
    }
}

#[test]
fn a_secret_is_masked_in_the_path_of_a_series_of_files_and_of_a_script() {
    use rankscope_model::stack::{Module, ModuleKey};
    use rankscope_model::symbols::Symbol;

    let script =
        |path: &str| Symbol::Module(Module { key: ModuleKey(0), path: path.into(), build_id: vec![] });
    let mut symbols = [Symbol::Name("/Abc*Def*/plot.*".into()), script("/Abc12Def3/main.py")];
    symbols
        .iter_mut()
        .for_each(|symbol| Secrets::in_command(&command("--token|Abc12Def3")).mask_symbol(symbol));
    assert_eq!(symbols, [Symbol::Name("/***/plot.*".into()), script("/***/main.py")]);
}

proptest! {
    #[test]
    fn any_command_keeps_its_words_and_loses_a_leading_password(
        words in prop::collection::vec(
            r#"(password|key|-u|-p|-c|mysql|://|-----BEGIN PRIVATE KEY-----|[-=:@/'"\\ ,;&?{}\[\]()é«a\n]){0,16}"#,
            0..6,
        ),
    ) {
        let command = [command("--password|Z9Z9"), words].concat();
        let masked = mask_command(&command);
        prop_assert_eq!(masked.len(), command.len());
        prop_assert_eq!(&masked[2], MASK);
    }
}
