# Builds the C library by its Makefile, unless one is installed. A failure does not fail `Pkg.add`, since
# the library may be installed afterwards: the package reports it if it then finds none.
using LibGit2: LibGit2, GitCommit, GitHash, GitTree
using TOML: TOML

include("../src/raw/LibCLPool.jl")
const Lib = LibCLPool

const CHECKOUT = normpath(@__DIR__, "..", "..", "..")

is_source(folder::String)::Bool = all(isfile, joinpath.(folder, ["Makefile", "include/clpool.h"]))

# Pkg builds in an environment whose manifest tells where the package came from.
function origin()::Dict{String,Any}
    manifest = Base.project_file_manifest_path(Base.active_project())
    entry = only(TOML.parsefile(manifest)["deps"]["CLPool"])
    haskey(entry, "repo-url") || error("the package came from neither a git repository nor a checkout")
    return entry
end

function commit_named(repository::LibGit2.GitRepo, revision::String)::GitCommit
    is_branch = LibGit2.lookup_branch(repository, "origin/$revision", true) !== nothing
    return LibGit2.peel(GitCommit, LibGit2.GitObject(repository, is_branch ? "origin/$revision" : revision))
end

# A branch may have moved on since the manifest was written, so this looks for the newest commit on it
# that holds this very package.
function matching_commit(repository::LibGit2.GitRepo, entry::Dict{String,Any})::GitHash
    tip = GitHash(commit_named(repository, entry["repo-rev"]))
    for commit in LibGit2.push!(LibGit2.GitRevWalker(repository), tip)
        tree = LibGit2.peel(GitTree, GitCommit(repository, commit))
        haskey(tree, entry["repo-subdir"]) || continue
        string(GitHash(tree[entry["repo-subdir"]])) == entry["git-tree-sha1"] && return commit
    end
    return tip
end

# Pkg keeps only the package's own folder of the repository.
function fetch_source(folder::String)::String
    entry = origin()
    LibGit2.with(LibGit2.clone(entry["repo-url"], folder)) do repository
        LibGit2.checkout!(repository, string(matching_commit(repository, entry)))
    end
    return folder
end

function build(scratch::String)::Nothing
    Sys.which("make") === nothing &&
        error("there is no `make`; on Debian, install gcc, libc6-dev, make, bzip2 and ocl-icd-opencl-dev")
    source = is_source(CHECKOUT) ? CHECKOUT : fetch_source(joinpath(scratch, "source"))
    recipe = `make -s -j$(Sys.CPU_THREADS) -C $source BUILD_DIR=$(joinpath(scratch, "built")) install`
    recipe, output = addenv(recipe, "PREFIX" => Lib.built_prefix(), "DESTDIR" => ""), IOBuffer()
    success(pipeline(recipe; stdout=output, stderr=output)) && return print(String(take!(output)))
    error(join(last(readlines(seekstart(output)), 60), '\n'))
end

rm(Lib.build_failure_file(); force=true)
if Lib.open_installed(String[]) === nothing
    try
        mktempdir(build)
    catch failure
        failure isa InterruptException && rethrow()
        write(Lib.build_failure_file(), sprint(showerror, failure))
        @error "could not build the clpool library" exception = failure
    end
end
