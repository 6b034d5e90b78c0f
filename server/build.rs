//! Builds the web client for wasm, and writes the table of embedded files that `web::assets` includes.

use std::{
    env,
    error::Error,
    fmt::Write as _,
    fs,
    hash::{DefaultHasher, Hasher},
    io::Write as _,
    path::{Path, PathBuf},
    process::Command,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const WASM: &str = "wasm32-unknown-unknown";

/// Relative to the workspace. `sqlx::migrate!` does not notice a new migration by itself.
const INPUTS: &[&str] = &[
    "Cargo.lock",
    "Cargo.toml",
    "migrations/server",
    "proto/Cargo.toml",
    "proto/belay",
    "proto/build.rs",
    "proto/src",
    "web-client/Cargo.toml",
    "web-client/build.rs",
    "web-client/src",
    "web-client/static",
];

/// What cargo sets for the native build, and would mislead the wasm build.
const NATIVE_ONLY: &[&str] = &[
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_BUILD_TARGET",
    "CARGO_CFG_",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_FEATURE_",
    "CLIPPY_ARGS",
    "RUSTC_WORKSPACE_WRAPPER",
    "RUSTFLAGS",
];

fn main() {
    if let Err(error) = embed_client() {
        println!("cargo::error=cannot build the web client: {error}");
    }
}

fn embed_client() -> Result<()> {
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let workspace = package.parent().ok_or("the server is not inside its workspace")?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let release = env::var("PROFILE")? == "release";
    for input in INPUTS {
        println!("cargo::rerun-if-changed={}", workspace.join(input).display());
    }
    println!("cargo::rerun-if-env-changed=BELAY_WASM_TOOLCHAIN");

    let generated = out.join("dist");
    bind(&compile(workspace, &out, release)?, &generated, release)?;

    let mut table = String::from("&[\n");
    for folder in [generated, workspace.join("web-client/static")] {
        for file in files_below(&folder)? {
            let path = format!("/{}", file.strip_prefix(&folder)?.display());
            let bytes = fs::read(&file)?;
            let mut hasher = DefaultHasher::new();
            hasher.write(&bytes);
            let hash = format!("{:x}", hasher.finish());
            let compressed = if release { compress(&bytes, &out.join(&hash))? } else { String::new() };
            let etag = format!("\"{hash}\"");
            let bodies = format!("plain: include_bytes!({file:?}), compressed: &[{compressed}]");
            writeln!(table, "Asset {{ path: {path:?}, etag: {etag:?}, {bodies} }},")?;
        }
    }
    Ok(fs::write(out.join("assets.rs"), table + "]")?)
}

/// The first `cargo` and `rustc` that can build for wasm.
fn toolchain() -> Result<(PathBuf, PathBuf)> {
    let own = (PathBuf::from(env::var("CARGO")?), PathBuf::from(env::var("RUSTC")?));
    let cache = env::var_os("XDG_CACHE_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let separate = env::var_os("BELAY_WASM_TOOLCHAIN").map(PathBuf::from);
    let separate = separate.or_else(|| Some(cache?.join("belay/wasm-toolchain")));
    let separate = separate.map(|dir| (dir.join("bin/cargo"), dir.join("bin/rustc")));
    [own].into_iter().chain(separate).find(|(_, rustc)| has_wasm_target(rustc)).ok_or_else(|| {
        format!(
            "Rust's {WASM} target is missing. Run `rustup target add {WASM}`, or set BELAY_WASM_TOOLCHAIN to \
             a toolchain that has it (scripts/run installs one)"
        )
        .into()
    })
}

fn has_wasm_target(rustc: &Path) -> bool {
    let printed = Command::new(rustc).args(["--print", "target-libdir", "--target", WASM]).output();
    printed.is_ok_and(|printed| Path::new(String::from_utf8_lossy(&printed.stdout).trim()).is_dir())
}

fn compile(workspace: &Path, out: &Path, release: bool) -> Result<PathBuf> {
    let (cargo, rustc) = toolchain()?;
    // A folder of its own, since the outer cargo holds its target's lock; not OUT_DIR, so that build and
    // clippy share it.
    let target = out.ancestors().find(|dir| dir.join("CACHEDIR.TAG").exists()).unwrap_or(out).join("web");
    let (profile, folder) = if release { ("wasm-release", "wasm-release") } else { ("dev", "debug") };
    let mut build = Command::new(cargo);
    build.args(["build", "--locked", "-p", "belay-web", "--target", WASM, "--profile", profile]);
    build.arg("--target-dir").arg(&target).env("RUSTC", rustc).current_dir(workspace);
    for (name, _) in env::vars_os() {
        if NATIVE_ONLY.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            build.env_remove(name);
        }
    }
    if !build.status()?.success() {
        return Err("belay-web does not compile; cargo's messages follow".into());
    }
    Ok(target.join(WASM).join(folder).join("belay_web.wasm"))
}

/// Generates app.js, app_bg.wasm and the split files. That takes seconds, so it is skipped while they are fresh.
fn bind(wasm: &Path, generated: &Path, release: bool) -> Result<()> {
    let modified = |file: &Path| file.metadata().and_then(|file| file.modified()).ok();
    if modified(&generated.join("app.js")) > modified(wasm) {
        return Ok(());
    }
    if generated.exists() {
        fs::remove_dir_all(generated)?;
    }
    Ok(wasm_bindgen_cli_support::Bindgen::new()
        .input_path(split(wasm, generated)?)
        // The second module imports the first one's table and stack.
        .keep_lld_exports(true)
        .demangle(false)
        .out_name("app")
        .web(true)?
        .typescript(false)
        .omit_default_module_path(false)
        .remove_name_section(release)
        .generate(generated)?)
}

/// Writes split_later.wasm and its loader, split.js. Returns the rest, which is the first load.
fn split(wasm: &Path, generated: &Path) -> Result<PathBuf> {
    let (whole, first) = (fs::read(wasm)?, generated.with_file_name("first.wasm"));
    let mut options = wasm_split_cli_support::Options::new(&whole);
    (options.output_dir, options.main_out_path) = (generated, &first);
    (options.link_name, options.main_module) = ("./split.js", "./app.js");
    wasm_split_cli_support::transform(options).map_err(|error| format!("cannot split it: {error:#}"))?;
    Ok(first)
}

fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(files_below(&path)?);
        } else {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// Writes the compressed copies beside `stem`, and returns their entries for the table, best first.
fn compress(bytes: &[u8], stem: &Path) -> Result<String> {
    let (br, gz) = (stem.with_extension("br"), stem.with_extension("gz"));
    brotli::BrotliCompress(&mut &*bytes, &mut fs::File::create(&br)?, &Default::default())?;
    let mut gzip = flate2::write::GzEncoder::new(fs::File::create(&gz)?, flate2::Compression::best());
    gzip.write_all(bytes)?;
    gzip.finish()?;
    Ok(format!(r#"("br", include_bytes!({br:?})), ("gzip", include_bytes!({gz:?}))"#))
}
