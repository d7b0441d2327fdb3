#include "app/warden_entry.h"

#include "supervise/warden.h"

void warden_entry(int argc, char **argv)
{
    warden_process_main(argc, argv);
}
