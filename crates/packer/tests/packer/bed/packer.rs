//! Running Packer in a folder of its own, with the plugin installed as a user installs it.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{Cloud, PASSWORD, tool};

const LIMIT: Duration = Duration::from_secs(300);

static PLUGINS: LazyLock<PathBuf> = LazyLock::new(|| {
    // The benchmark gives the released program.
    let given = env::var("PACKER_TEST_PLUGIN");
    let plugin = given
        .as_deref()
        .unwrap_or(env!("CARGO_BIN_EXE_packer-plugin-opennebula"));
    let folder = Path::new(plugin).with_file_name("packer-plugins");
    drop(fs::remove_dir_all(&folder));
    let mut install = std::process::Command::new(tool("packer"));
    install.args([
        "plugins",
        "install",
        "--path",
        plugin,
        "example.com/local/opennebula",
    ]);
    install
        .env("CHECKPOINT_DISABLE", "1")
        .env("PACKER_PLUGIN_PATH", &folder);
    let output = install.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    folder
});

pub struct Packer {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

pub struct Running {
    child: Child,
    output: PathBuf,
}

#[must_use]
pub struct Outcome {
    pub has_succeeded: bool,
    pub output: String,
}

impl Packer {
    pub fn without_cloud() -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("tmp")).unwrap();
        Self {
            folder,
            variables: Vec::new(),
        }
    }

    pub fn on(cloud: &Cloud) -> Self {
        (Self::without_cloud().with("OPENNEBULA_ENDPOINT", &cloud.user.settings().endpoint))
            .with("OPENNEBULA_USERNAME", cloud.user.username())
            .with("OPENNEBULA_PASSWORD", PASSWORD)
    }

    pub fn with(mut self, variable: &str, value: &str) -> Self {
        self.variables.push((variable.into(), value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The temporary keys on disk.
    pub fn keys(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.path("tmp")).unwrap();
        let paths = files.map(|file| file.unwrap().path());
        Vec::from_iter(paths.filter(|it| it.extension().is_some_and(|it| it == "pem")))
    }

    /// A command with nothing of this machine's settings.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap());
        command
            .env("HOME", self.path(""))
            .env("TMPDIR", self.path("tmp"));
        command
            .env("CHECKPOINT_DISABLE", "1")
            .env("PACKER_NO_COLOR", "1");
        command
            .env("PACKER_PLUGIN_PATH", &*PLUGINS)
            .envs(self.variables.clone());
        command.current_dir(self.path("")).kill_on_drop(true);
        command
    }

    pub fn spawn(&self, mut command: Command) -> Running {
        let output = self.path("output");
        let file = fs::File::create(&output).unwrap();
        command.stdout(file.try_clone().unwrap()).stderr(file);
        Running {
            child: command.spawn().unwrap(),
            output,
        }
    }

    /// `arguments` is a command and its flags. A template that starts with a brace is a legacy one.
    pub fn start(&self, arguments: &str, template: &str) -> Running {
        let name = match template.starts_with('{') {
            true => "it.json",
            false => "it.pkr.hcl",
        };
        self.write(name, template);
        let mut command = self.command(tool("packer"));
        command.args(arguments.split(' ')).arg(name);
        command.stdin(Stdio::null()).process_group(0);
        self.spawn(command)
    }

    pub async fn run(&self, arguments: &str, template: &str) -> Outcome {
        self.start(arguments, template).finish().await
    }
}

impl Running {
    fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output).unwrap()).into_owned()
    }

    /// Waits until `condition` holds of the output. False if Packer ends first.
    pub async fn until(&mut self, mut condition: impl FnMut(&str) -> bool) -> bool {
        let wait = async {
            while !condition(&self.output()) {
                if self.child.try_wait().unwrap().is_some() {
                    return condition(&self.output());
                }
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            true
        };
        tokio::time::timeout(LIMIT, wait).await.unwrap()
    }

    pub async fn until_it_says(&mut self, text: &str) {
        let has_said = self.until(|output| output.contains(text)).await;
        assert!(has_said, "no {text:?} in:\n{}", self.output());
    }

    pub async fn type_line(&mut self, line: &str) {
        let (input, line) = (self.child.stdin.as_mut().unwrap(), format!("{line}\r"));
        (tokio::io::AsyncWriteExt::write_all(input, line.as_bytes()).await).unwrap();
    }

    /// Signals its whole process group, as a terminal does.
    pub async fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} -- -{}", self.child.id().unwrap());
        let status = Command::new("sh").args(["-c", &kill]).status().await;
        assert!(status.unwrap().success());
    }

    pub async fn finish(mut self) -> Outcome {
        let status = tokio::time::timeout(LIMIT, self.child.wait()).await;
        let output = self.output();
        assert!(!output.contains(PASSWORD), "{output}");
        assert!(!output.contains("panic"), "{output}");
        Outcome {
            has_succeeded: status.expect(&output).unwrap().success(),
            output,
        }
    }
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(&self, saying: &[&str]) {
        assert!(self.has_succeeded, "{}", self.output);
        self.says(saying);
    }

    #[track_caller]
    pub fn fails(&self, saying: &[&str]) {
        assert!(!self.has_succeeded, "{}", self.output);
        self.says(saying);
    }

    #[track_caller]
    fn says(&self, phrases: &[&str]) {
        // Packer wraps some messages.
        let flat = Vec::from_iter(self.output.split_whitespace()).join(" ");
        for phrase in phrases {
            assert!(flat.contains(phrase), "no {phrase:?} in:\n{}", self.output);
        }
    }
}
