//! An ssh server for one test, which listens on loopback. The sandbox's ssh client reaches it under any host
//! name, and the tests call it `cluster`.

use std::net::TcpListener;

use crate::process::{Running, wait_for};
use crate::sandbox::Sandbox;

/// Starts a shell command in which `ssh` is the client that [`SshServer::start`] has set up.
pub const WITH_SSH: &str = "export PATH=$PWD/ssh/local:$PATH;";

/// A running sshd, which ends when this is dropped.
pub struct SshServer {
    _server: Running,
}

impl SshServer {
    /// Makes the keys and both configurations, and starts the server. No file of the machine's is read.
    ///
    /// Each use of `ssh` adds its process id to `ssh/calls`, and copies its output to `ssh/output-ID`.
    pub fn start(sandbox: &Sandbox) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let script = format!(
            r#"mkdir ssh && cd ssh
for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done
echo "[127.0.0.1]:{port} $(cat host.pub)" >known_hosts
printf '%s\n' 'ListenAddress 127.0.0.1:{port}' "HostKey $PWD/host" "AuthorizedKeysFile $PWD/user.pub" \
    'AuthenticationMethods publickey' 'PidFile none' 'StrictModes no' 'PermitUserRC no' \
    "SetEnv HOME=$PWD PATH=$PWD/remote:/usr/bin:/bin" >server
printf '%s\n' 'Host *' 'HostName 127.0.0.1' 'Port {port}' "IdentityFile $PWD/user" 'IdentityAgent none' \
    "UserKnownHostsFile $PWD/known_hosts" 'GlobalKnownHostsFile none' 'BatchMode yes' >client
mkdir remote local
printf '%s\n' '#!/bin/bash' "echo \$\$ >>$PWD/calls" \
    "exec $(command -v ssh) -F $PWD/client \"\$@\" > >(tee $PWD/output-\$\$)" >local/ssh
chmod +x local/ssh
# As root the server insists on this empty folder, which its service would make.
[ $UID != 0 ] || mkdir -p /run/sshd"#
        );
        sandbox.run(&script).ok();
        Self::restart(sandbox)
    }

    /// Starts the server with the keys and the port that [`SshServer::start`] has set up.
    pub fn restart(sandbox: &Sandbox) -> Self {
        let server = sandbox.start("exec /usr/sbin/sshd -D -e -f $PWD/ssh/server 2>&1");
        wait_for("sshd", || server.stdout().contains("Server listening").then_some(()));
        Self { _server: server }
    }
}
