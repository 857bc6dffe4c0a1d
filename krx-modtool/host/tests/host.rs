// SPDX-License-Identifier: GPL-2.0-only
//! What the command's own tests cannot reach on a fake root, and GRUB's many ways to choose.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use krx_host::toolchain::{self, State};
use krx_host::{Root, grub, kernel};

const GRUB_CONFIG: &str = r#"
if [ "${next_entry}" ] ; then
   set default="${next_entry}"
else
   set default="DEFAULT"
fi
if [ x$grub_platform = xxen ]; then insmod xzio; fi
if [ "${boot_counter}" = "0" ]; then
   set default=2
fi
function load_video {
  insmod all_video
}
menuentry 'Linux' --class os $menuentry_id_option 'simple' {
	linux	/boot/vmlinuz-top root=/dev/vda
}
submenu 'Advanced options' $menuentry_id_option 'advanced' {
	menuentry 'Linux, new' $menuentry_id_option 'new' {
		linux	/boot/vmlinuz-new
	}
	menuentry 'Bob'\''s old one' --id old {
		linux	/boot/vmlinuz-old
	}
}
# menuentry 'commented out' {
menuentry "Windows" {
	chainloader +1
}
"#;

fn scratch(name: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    drop(fs::remove_dir_all(&directory));
    fs::create_dir_all(&directory).unwrap();
    directory.canonicalize().unwrap()
}

#[test]
fn grub_chooses_by_number_title_or_identifier() {
    for (default, environment, expected) in [
        ("0", "", Some("top")),
        ("1>1", "", Some("old")),
        ("advanced>old", "", Some("old")),
        ("Advanced options>Bob's old one", "", Some("old")),
        ("advanced", "", Some("new")),
        ("removed", "", Some("top")),
        ("2", "", None),
        ("0", "saved_entry=1>1\nnext_entry=\n", Some("top")),
        ("${saved_entry}", "saved_entry=1>1\nnext_entry=\n####", Some("old")),
        ("${saved_entry}", "", Some("top")),
        ("${saved_entry}", "saved_entry=1>1\nnext_entry=advanced>new\n", Some("new")),
    ] {
        let image = grub::default_image(&GRUB_CONFIG.replace("DEFAULT", default), environment, &[]);
        assert_eq!(
            image,
            expected.map(|name| format!("/boot/vmlinuz-{name}")),
            "{default} {environment}"
        );
    }
}

#[test]
fn the_krx_default_holds_unless_an_entry_was_chosen() {
    let config = format!("{GRUB_CONFIG}set krx_default=\"advanced>old\"\n");
    for (default, environment, expected) in [
        ("0", "", "old"),
        ("${saved_entry}", "", "old"),
        ("${saved_entry}", "saved_entry=gnulinux-simple-1234\n", "old"),
        ("${saved_entry}", "saved_entry=advanced>new\n", "new"),
        ("1>0", "", "new"),
        ("0", "next_entry=0\n", "top"),
    ] {
        let image = grub::default_image(&config.replace("DEFAULT", default), environment, &[]);
        assert_eq!(image, Some(format!("/boot/vmlinuz-{expected}")), "{default} {environment}");
    }
}

#[test]
fn releases_sort_by_number() {
    let sorted =
        ["6.1.0-9-amd64", "6.1.0-10-amd64", "6.12.9+deb12-amd64", "6.12.9+krx1-amd64", "6.12.10"];
    assert!(sorted.is_sorted_by_key(|release| kernel::version_key(release)));
    assert_eq!(sorted.map(kernel::is_krx), [false, false, false, true, false]);
}

#[test]
fn links_stay_inside_the_root() {
    let directory = scratch("links");
    fs::write(directory.join("file"), "inside").unwrap();
    for (link, target) in
        [("absolute", "/file"), ("up", "../../../file"), ("host", "/bin/sh"), ("loop", "loop")]
    {
        symlink(target, directory.join(link)).unwrap();
    }
    let root = Root::new(&directory).unwrap();
    assert_eq!(root.text("/absolute").as_deref(), Some("inside"));
    assert_eq!(root.text("/up").as_deref(), Some("inside"));
    assert!(directory.join("host").exists() && !root.exists("/host"));
    assert!(!root.exists("/loop"));
}

#[test]
fn the_real_compiler_says_whether_a_plugin_matches() {
    let directory = scratch("toolchain");
    let headers = directory.join("lib/modules/1/build");
    let root = Root::new(&directory).unwrap();
    let state = |may_run| toolchain::inspect(&root, "1", may_run).state;
    let configure = |compiler| {
        fs::write(
            headers.join(".config"),
            format!("CONFIG_CC_VERSION_TEXT=\"{compiler} (Any) 1.0\"\n"),
        )
        .unwrap();
    };
    // A plugin reports a failed version check by returning 1.
    let build_plugin = |result| {
        let source =
            format!("int plugin_is_GPL_compatible; int plugin_init(void) {{ return {result}; }}");
        fs::write(headers.join("plugin.c"), source).unwrap();
        let arguments = ["-shared", "-fPIC", "plugin.c", "-o", "scripts/gcc-plugins/krx.so"];
        assert!(
            Command::new("gcc").args(arguments).current_dir(&headers).status().unwrap().success()
        );
    };

    assert_eq!(state(true), State::NoHeaders);
    fs::create_dir_all(headers.join("scripts/gcc-plugins")).unwrap();
    configure("gcc");
    assert_eq!(state(true), State::NoPlugin);
    build_plugin(0);
    assert_eq!((state(true), state(false)), (State::Match, State::Untested));
    build_plugin(1);
    assert_eq!(state(true), State::Mismatch);
    configure("gcc-0");
    assert_eq!(state(true), State::NoCompiler);
}
