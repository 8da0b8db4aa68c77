//! The states of a VM. The server shows each as a pair of numbers, STATE and LCM_STATE.

use std::fmt;

macro_rules! states {
    ($($variant:ident = $state:literal / $lcm:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum State {
            $($variant,)*
        }

        impl State {
            /// STATE and LCM_STATE.
            pub fn numbers(self) -> (i32, i32) {
                match self { $(Self::$variant => ($state, $lcm),)* }
            }
        }
    };
}

states! {
    Pending = 1/0, Hold = 2/0, Stopped = 4/0, Suspended = 5/0, Done = 6/0, Poweroff = 8/0, Undeployed = 9/0,
    Cloning = 10/0, CloningFailure = 11/0,

    Prolog = 3/1, Boot = 3/2, Running = 3/3, Migrate = 3/4, SaveStop = 3/5, SaveSuspend = 3/6, SaveMigrate = 3/7,
    PrologResume = 3/9, EpilogStop = 3/10, Epilog = 3/11, Shutdown = 3/12, CleanupResubmit = 3/15, Hotplug = 3/17,
    ShutdownPoweroff = 3/18, BootPoweroff = 3/20, BootSuspended = 3/21, BootStopped = 3/22, CleanupDelete = 3/23,
    HotplugSnapshot = 3/24, HotplugNic = 3/25, HotplugSaveas = 3/26, HotplugSaveasPoweroff = 3/27,
    HotplugSaveasSuspended = 3/28, ShutdownUndeploy = 3/29, EpilogUndeploy = 3/30, PrologUndeploy = 3/31,
    BootUndeploy = 3/32, HotplugPrologPoweroff = 3/33, HotplugEpilogPoweroff = 3/34, BootFailure = 3/36,
    PrologFailure = 3/39, EpilogFailure = 3/40, EpilogStopFailure = 3/41, EpilogUndeployFailure = 3/42,
    PrologMigratePoweroff = 3/43, PrologMigrateSuspend = 3/45, BootUndeployFailure = 3/47, BootStoppedFailure = 3/48,
    PrologResumeFailure = 3/49, PrologUndeployFailure = 3/50, DiskSnapshotPoweroff = 3/51,
    DiskSnapshotRevertPoweroff = 3/52, DiskSnapshotDeletePoweroff = 3/53, DiskSnapshotSuspended = 3/54,
    DiskSnapshotDeleteSuspended = 3/56, DiskSnapshot = 3/57, DiskSnapshotDelete = 3/59, DiskResize = 3/62,
    DiskResizePoweroff = 3/63, DiskResizeUndeployed = 3/64, HotplugNicPoweroff = 3/65, HotplugResize = 3/66,
    HotplugSaveasUndeployed = 3/67, HotplugSaveasStopped = 3/68, Backup = 3/69, BackupPoweroff = 3/70,
    Restore = 3/71,
}

impl State {
    pub fn is_active(self) -> bool {
        self.numbers().0 == 3
    }
}

/// The server's name, such as `BOOT_FAILURE`.
impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, letter) in format!("{self:?}").char_indices() {
            let gap = if index > 0 && letter.is_ascii_uppercase() {
                "_"
            } else {
                ""
            };
            write!(f, "{gap}{}", letter.to_ascii_uppercase())?;
        }
        Ok(())
    }
}
