//! `cargo xtask bench-packer`. It prints its figures, and judges only that the work was done.

use std::fs;
use std::io::Write;
use std::time::Instant;

use crate::bed::{Cloud, Packer, Sshd, USER, make_key, shell, template, tool};
use crate::provisioners::{SFTP, file};

const ROUNDS: usize = 7;
const MB: usize = 1 << 20;
/// On Linux, prints the most memory that the builder's process has had.
const PEAK: &str = r#"provisioner "shell-local" {
    inline = ["for p in /proc/[0-9]*; do grep -qa 'opennebula.*start.builder' $p/cmdline && grep -qaF \"TMPDIR=$TMPDIR\" $p/environ && grep VmHWM $p/status; done 2>/dev/null; true"]
}
"#;

fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}

async fn timed(packer: &Packer, text: &str) -> f64 {
    let start = Instant::now();
    packer.run("build -force", text).await.succeeds(&[]);
    start.elapsed().as_secs_f64()
}

/// Packer's own `null` builder, which only logs in and provisions.
fn with_null_builder(guest: &Sshd, build: &str) -> String {
    let ssh = guest
        .source()
        .lines()
        .filter(|it| it.starts_with("ssh_"))
        .collect::<Vec<_>>()
        .join("\n");
    template(&(ssh + "\nssh_private_key_file = \"key\""), build).replace("opennebula-image", "null")
}

#[tokio::test]
#[ignore = "a benchmark"]
async fn measure() {
    let cloud = Cloud::in_sandbox().await;
    let (guest, packer) = (Sshd::start(SFTP).await, Packer::on(&cloud));
    guest.authorize(&make_key(&packer.path("key"), &["-t", "ed25519"]));
    let source = guest.source() + "ssh_private_key_file = \"key\"\n";
    let script = shell("true");
    let (mut ours, mut null) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(timed(&packer, &template(&source, &script)).await);
        null.push(timed(&packer, &with_null_builder(&guest, &script)).await);
    }
    println!(
        "A whole build of one script, on a cloud and a guest that take no time: {:.2} s",
        median(ours)
    );
    println!(
        "The same script with Packer's null builder: {:.2} s",
        median(null)
    );

    let block = Vec::from_iter((0..MB).map(|_| fastrand::u8(..)));
    for size in [20, 200] {
        let mut big = fs::File::create(packer.path(&size.to_string())).unwrap();
        (0..size).for_each(|_| big.write_all(&block).unwrap());
    }
    packer.write("0", "");
    let to = guest.path("upload").display().to_string();
    let mut scp = packer.command(tool("scp"));
    scp.arg("-S").arg(tool("ssh")).args([
        "-qF",
        "none",
        "-i",
        "key",
        "-P",
        &guest.port.to_string(),
    ]);
    scp.args([
        "-oStrictHostKeyChecking=no",
        "-oUserKnownHostsFile=/dev/null",
    ]);
    scp.args(["upload", &format!("{USER}@127.0.0.1:{to}")]);
    let source = source + "skip_create_image = true\n";
    let ways = [
        "scp",
        "the plugin over SFTP",
        "the plugin through the shell",
        "Packer's null builder",
    ];
    let text = |way: usize, upload: &str| match way {
        1 => template(&source, upload),
        2 => template(
            &format!("{source}ssh_file_transfer_method = \"scp\""),
            upload,
        ),
        _ => with_null_builder(&guest, upload),
    };
    let mut times = ways.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for (way, times) in times.iter_mut().enumerate() {
            let mut seconds = Vec::new();
            for size in [0, 200] {
                drop((fs::remove_file(packer.path("upload")), fs::remove_file(&to)));
                fs::hard_link(packer.path(&size.to_string()), packer.path("upload")).unwrap();
                let start = Instant::now();
                match way {
                    0 => assert!(scp.status().await.unwrap().success()),
                    _ => drop(timed(&packer, &text(way, &file("upload", &to, ""))).await),
                }
                seconds.push(start.elapsed().as_secs_f64());
                assert_eq!(fs::metadata(&to).unwrap().len(), (size * MB) as u64);
            }
            times.push(seconds[1] - seconds[0]);
        }
    }
    let times = times.map(median);
    for (way, time) in ways.iter().zip(times) {
        println!(
            "200 MB more with {way}: {time:.2} s, {:.2} of scp's speed",
            times[0] / time
        );
    }
    for size in ["0", "20", "200"] {
        let outcome = packer
            .run("build", &text(1, &(file(size, &to, "") + PEAK)))
            .await;
        let peaks = outcome
            .output
            .lines()
            .filter_map(|line| line.split("VmHWM:").nth(1));
        let peak = peaks
            .filter_map(|it| it.trim().trim_end_matches(" kB").parse::<u32>().ok())
            .max();
        match peak {
            Some(kilobytes) => println!(
                "The plugin's peak memory for {size} MB: {} MB",
                kilobytes / 1024
            ),
            None => println!("The plugin's peak memory for {size} MB: not measured on this system"),
        }
    }
}
