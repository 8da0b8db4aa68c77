//! The rows about starting a provider.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use super::Bench;
use super::table::{Table, Target};
use super::workspace::Workspace;

const STARTS: usize = 21;
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

pub fn rows(bench: &Bench, table: &Table) -> Result<()> {
    let served = bench.both(|provider| median_ms(|| schema_served(provider)))?;
    table.row("Start to schema served", " ms", &served, Target::Ahead(3.0));
    let life = bench.both(|provider| {
        let workspace = Workspace::new(bench, provider)?;
        workspace.configure("provider \"opennebula\" {}")?;
        // The first start of a run serves the schema and nothing else.
        median_ms(|| {
            let starts = workspace.run(&["validate"])?.starts;
            Ok(starts.first().context("no provider was started")?.seconds)
        })
    })?;
    let work = "… until Terraform, over TLS, has read it and ended the process";
    table.row(work, " ms", &life, Target::None);
    Ok(())
}

fn median_ms(measure: impl Fn() -> Result<f64>) -> Result<f64> {
    let mut seconds = (0..STARTS).map(|_| measure()).collect::<Result<Vec<_>>>()?;
    seconds.sort_by(f64::total_cmp);
    Ok(seconds[STARTS / 2] * 1000.0)
}

/// The seconds from starting a plugin, without TLS, to the last byte of its schema.
fn schema_served(provider: &Path) -> Result<f64> {
    let sockets = tempfile::tempdir()?;
    let mut command = Command::new(provider);
    command.env("TF_PLUGIN_MAGIC_COOKIE", COOKIE);
    command.env("PLUGIN_PROTOCOL_VERSIONS", "5,6");
    command.env("TMPDIR", sockets.path());
    let start = Instant::now();
    let mut plugin = (command.stdout(Stdio::piped()).stderr(Stdio::null())).spawn()?;
    let seconds = fetch_schema(&mut plugin).map(|()| start.elapsed().as_secs_f64());
    plugin.kill()?;
    plugin.wait()?;
    seconds
}

fn fetch_schema(plugin: &mut Child) -> Result<()> {
    let mut handshake = String::new();
    BufReader::new(plugin.stdout.as_mut().context("no output")?).read_line(&mut handshake)?;
    let (method, socket) = match Vec::from_iter(handshake.split('|'))[..] {
        [_, "5", "unix", socket, ..] => ("/tfplugin5.Provider/GetSchema", socket),
        [_, "6", "unix", socket, ..] => ("/tfplugin6.Provider/GetProviderSchema", socket),
        _ => bail!("the plugin says {handshake:?}"),
    };
    let mut stream = UnixStream::connect(socket)?;
    stream.write_all(&empty_call(method))?;
    let mut received = 0;
    loop {
        let mut head = [0; 9];
        stream.read_exact(&mut head)?;
        let [high, middle, low, kind, flags, ..] = head;
        let mut payload = vec![0; u32::from_be_bytes([0, high, middle, low]) as usize];
        stream.read_exact(&mut payload)?;
        received += if kind == DATA { payload.len() } else { 0 };
        if kind == HEADERS && flags & END_STREAM != 0 {
            ensure!(received > 10_000, "the schema has {received} bytes");
            return Ok(());
        }
    }
}

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const WINDOW_UPDATE: u8 = 8;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;

/// One gRPC call as HTTP/2 frames. A client library's own start would be measured with the plugin's.
fn empty_call(method: &str) -> Vec<u8> {
    let frame = |kind: u8, flags: u8, stream: u8, payload: &[u8]| {
        let length = (payload.len() as u32).to_be_bytes();
        [&length[1..], &[kind, flags, 0, 0, 0, stream], payload].concat()
    };
    let literal = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    let headers = [
        (":method", "POST"),
        (":scheme", "http"),
        (":path", method),
        (":authority", "localhost"),
        ("content-type", "application/grpc"),
        ("te", "trailers"),
    ];
    let headers = headers.map(|(name, value)| [vec![0], literal(name), literal(value)].concat());
    // Room for 16 MiB, on the stream and on the connection, so that the plugin never waits.
    let window = (1_u32 << 24).to_be_bytes();
    [
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec(),
        frame(SETTINGS, 0, 0, &[&[0, 4], &window[..]].concat()),
        frame(WINDOW_UPDATE, 0, 0, &window),
        frame(HEADERS, END_HEADERS, 1, &headers.concat()),
        frame(DATA, END_STREAM, 1, &[0; 5]),
    ]
    .concat()
}
