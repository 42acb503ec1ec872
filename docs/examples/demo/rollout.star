# Deploys to every site at once, each in a child workflow of its own.
load("module:fleet", "deploy", "verify")

def roll_out_to(w, site, version):
    gather(deploy(site, version))
    sleep(200 * time.millisecond)
    return gather(verify(site))

def main(w, sites, version):
    return gather([w.execute_workflow(roll_out_to, [site, version])[0] for site in sites])
